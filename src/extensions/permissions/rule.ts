// The syntax of a rule. Settings are checked with it at start-up, so it imports next to nothing.
import { hamesName } from './tool-names.ts';

export type RuleList = 'allow' | 'ask' | 'deny';

export interface ParsedRule {
  /** In lower case, and hames's name where it has the tool: `bash`, `edit`, `credential`, `mcp__db__*`. */
  tool: string;
  /** What stands in the brackets. Absent if the rule covers every call, as `Bash` and `Bash(*)` do. */
  pattern?: string;
}

export const READERS: readonly string[] = ['read', 'grep', 'glob'];
export const WRITERS: readonly string[] = ['edit', 'write'];

const KNOWN = ['Bash', 'Read', 'Edit', 'Write', 'Grep', 'Glob', 'Credential', 'MultiEdit', 'WebFetch', 'WebSearch'];
/** What other agents call their shell tool. */
const SHELL_NAMES = /^(sh|shell|zsh|exec|run|cmd|command|terminal|shelltool|run_shell_command)$/;
const FORM = 'Write Tool or Tool(pattern), such as Bash(git push *), Read(.env) or Edit(src/**).';

/**
 * Throws an Error that says what is wrong and gives the right form. Unless `list` is `allow`, a name that looks like a
 * slip for a known tool's is wrong too, since the rule would guard nothing.
 */
export function parseRule(text: string, list?: RuleList): ParsedRule {
  const wrong = (problem: string): Error => new Error(`The rule ${JSON.stringify(text)} ${problem}`);
  const [, name, inside] = /^([\w*-]+)\s*(?:\((.*)\))?$/s.exec(text.trim()) ?? [];
  if (name === undefined) {
    if (/^\s*[\w*-]+\s*\([^)]*$/.test(text)) throw wrong(`lacks its closing bracket. ${FORM}`);
    throw wrong(`does not have the form of one. ${FORM}`);
  }
  const tool = hamesName(name);
  const pattern = inside?.trim();
  if (pattern === '') throw wrong(`has empty brackets. Write ${name} alone to cover every call, or give a pattern.`);
  if (pattern && /^[^(]*\)[\s,;]*\w+\(/.test(pattern)) throw wrong('holds several rules. Give each on its own.');
  if (tool === 'tool' && pattern) return { tool: pattern.toLowerCase() };

  const meant = list === 'allow' ? undefined : slipFor(name.toLowerCase(), pattern);
  if (meant) throw wrong(`names no known tool. Did you mean ${meant}? For a tool of your own, write Tool(${name}).`);
  if (pattern === undefined) return { tool };
  if (READERS.includes(tool) || WRITERS.includes(tool)) {
    if (/^!|\n/.test(pattern)) throw wrong('must hold one path pattern, without "!". Write Read(.env), for one.');
    return { tool, pattern };
  }
  if (pattern === '*' || pattern === ':*') return { tool };
  return { tool, pattern: tool === 'bash' ? pattern.replace(/\s*:\*$/, ' *') : pattern };
}

function slipFor(name: string, pattern: string | undefined): string | undefined {
  if (name.includes('*') || KNOWN.some((known) => known.toLowerCase() === name)) return undefined;
  if (pattern && SHELL_NAMES.test(name)) return 'Bash';
  return KNOWN.find((known) => isOneSlipApart(name, known.toLowerCase()));
}

/** One letter was added, dropped or changed, or two neighbours were swapped. */
function isOneSlipApart(a: string, b: string): boolean {
  let at = 0;
  while (at < a.length && a[at] === b[at]) at++;
  const rest = (inA: number, inB: number): boolean => a.slice(at + inA) === b.slice(at + inB);
  return rest(1, 1) || rest(1, 0) || rest(0, 1) || (a[at] === b[at + 1] && a[at + 1] === b[at] && rest(2, 2));
}
