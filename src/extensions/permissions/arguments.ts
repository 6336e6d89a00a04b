// Which arguments of a command may be files, and what it does to them. This is a guess from the text: it makes rules
// for paths ask or refuse in the plain cases, where the sandbox cannot.
import type { Part, Target } from './script.ts';
import { operandsOf, programOf, type Word } from './word.ts';

export interface Use extends Target {
  /** The word is surely a path, and no subcommand that happens to have a folder's name. */
  sure: boolean;
  /** A folder stands for all that it holds. */
  deep: boolean;
}

/** These open none of their arguments. */
const NO_CONTENT =
  /^(echo|printf|ls|stat|test|\[|cd|pushd|basename|dirname|realpath|readlink|du|find|tree|which|type|export|sleep|exit)$/;
const READS = /^(cat|head|tail|tac|nl|od|xxd|less|more|cut|sort|uniq|paste|column|fold|rev|comm|cmp|base64|strings)$/;
const READS_DEEPLY = /^(diff|tar|zip|rsync|cp|ln|install)$/;
/** Their first operand is a pattern or a program. */
const FILTERS = /^([ef]?grep|rg|sed|awk|jq)$/;
const WRITES = /^(rm|rmdir|mv|unlink|shred|touch|tee|truncate|mkdir|chmod|chown)$/;
const HERE: Word = { raw: '.', text: '.' };

export function usesOf({ words, folder, transparent }: Part): Use[] {
  const program = programOf(words);
  if (transparent || NO_CONTENT.test(program)) return [];
  const has = (option: RegExp): boolean => words.some(({ text }) => option.test(text));
  const uses = (some: Word[], access: Use['access'], deep = false, sure = true): Use[] =>
    some.map((word) => ({ word, access, folder, deep, sure }));
  const operands = operandsOf(words);

  if (WRITES.test(program)) return uses(operands, 'write', /^(rm|mv|chmod|chown)$/.test(program));
  if (/^(cp|ln|install)$/.test(program) && operands.length > 1)
    return [...uses(operands.slice(0, -1), 'read', true), ...uses(operands.slice(-1), 'write')];
  if (FILTERS.test(program)) {
    const files = operands.slice(has(/^-[a-zA-Z]*[ef]|^--(regexp|file|expression)/) ? 0 : 1);
    if (program === 'sed') return uses(files, has(/^-[a-zA-Z]*i|^--in-place/) ? 'write' : 'read');
    const deep = program === 'rg' || (program.endsWith('grep') && has(/^-[a-zA-Z]*[rRd]|^--(rec|der|dir)/));
    // An option's value may stand among the operands, and then none of them need be a file.
    const mayLackFiles = files.length === 0 || has(/^-[a-zA-Z]*[ABCdefgmtT]$|^--(?!recursive|line-number)[^=]*$/);
    return uses(deep && mayLackFiles ? [...files, HERE] : files, 'read', deep);
  }
  if (READS.test(program) || READS_DEEPLY.test(program)) return uses(operands, 'read', READS_DEEPLY.test(program));
  if (program === 'git' && has(/^(grep|--no-index)$/)) return uses([...operands, HERE], 'read', true, false);

  // Such as --env-file=.env, HEAD:.env and @.env.
  const tails = words.slice(1).flatMap(({ text }) => /[=:@]([^=:@]+)$/.exec(text)?.[1] ?? []);
  return uses([...operands, ...tails.map((text) => ({ raw: text, text }))], 'read', false, false);
}
