// Commands that only read. Whatever is in doubt is left out: that costs a question, and a mistake here costs a file.
import { HOLE, operandsOf, type Word } from './word.ts';

/** No argument makes these write or run anything. */
const ALWAYS = new Set(
  `: basename cat cd cmp column comm cut df diff dirname du echo egrep exit expand false fgrep fold grep head id jq ls
  md5sum nl nproc od paste printenv ps pwd readlink realpath rev seq sha1sum sha256sum sha512sum sleep stat tac tail tr
  true type uname wc which whoami`.split(/\s+/),
);

type Check = (args: string[], words: readonly Word[]) => boolean;

/** Long options may be cut short, so these patterns hold only as much of one as tells it from the others. */
const without =
  (pattern: RegExp): Check =>
  (args) =>
    !args.some((arg) => pattern.test(arg));

const GIT_READS =
  /^(status|log|diff|show|blame|grep|shortlog|describe|ls-files|ls-tree|rev-parse|rev-list|cat-file|merge-base|show-ref)$/;
const GIT_LISTS = new Map([
  ['branch', /^( (-[arv]+|--(all|remotes|verbose|list|show-current|no-color)))*$/],
  ['tag', /^( -l| --list)?$/],
  ['remote', /^( -v| get-url \w+)?$/],
  ['stash', /^ list$/],
  ['worktree', /^ list$/],
  ['config', /^ (-l|--list|--get [\w.]+)$/],
]);
/** Printing lines, or one substitution with none of the flags that write or run. */
const SED_SCRIPT = /^((\d+|\$)(,(\d+|\$))?[pq];?)+$|^s\/[^/\\[\n]*\/[^/\\\n]*\/[gip]*$/;

const CHECKED = new Map<string, Check>(
  Object.entries<Check>({
    '[': without(/^-[vR]$/),
    test: without(/^-[vR]$/),
    date: (args) => args.every((arg) => /^(\+|-[uR]$|-I|--(utc|iso-8601|rfc-3339))/.test(arg)),
    file: without(/^-[^-]*[CzZ]|^--(co|un)/),
    find: without(/^-(delete|exec|ok|fprint|fls)/),
    printf: ([format = '']) => !/^-|\0|%[^a-zA-Z%]*[hjlLtz]*n/.test(format),
    rg: without(/^--(pre|hostname-bin|search-zip)|^-[^-]*z/),
    set: (args) => args.every((arg) => /^(-[eux]*o?|pipefail)$/.test(arg)),
    sort: without(/^-[^-]*[oT]|^--(o|co|t)/),
    tree: without(/^-[^-]*[oR]/),
    uniq: (args, words) =>
      operandsOf(words).length === 0 ||
      (operandsOf(words).length === 1 && operandsOf(words)[0] === words.at(-1) && !args.join('').includes(HOLE)),
    sed: (args, words) =>
      args.every((arg) => !arg.startsWith('-') || /^-[nEr]+$/.test(arg)) &&
      SED_SCRIPT.test(operandsOf(words)[0]?.text.replaceAll(HOLE, '\n') ?? ''),
    git(args, words): boolean {
      const [command = '', ...rest] = args.slice(args[0] === '--no-pager' ? 1 : 0);
      if (GIT_READS.test(command)) return without(/^--(ou|op|ext|textc|filters|help)|^-[^-]*O/)(rest, words);
      return GIT_LISTS.get(command)?.test(rest.map((arg) => ` ${arg}`).join('')) ?? false;
    },
  }),
);

/** A program that is named by its path is never harmless: `./ls` may be anything. */
export function isHarmless(words: readonly Word[]): boolean {
  const [program = '', ...args] = words.map(({ text }) => text);
  if (ALWAYS.has(program)) return true;
  const mayBeOption = ({ text, spreads }: Word): boolean => spreads === 'anything' || /^(-[^=]*)?\0/.test(text);
  const toCheck = program === 'printf' ? [] : words;
  return !toCheck.some(mayBeOption) && (CHECKED.get(program)?.(args, words) ?? false);
}
