// Matches `Bash(pattern)` against the parts of a command: broadly for a guard, and narrowly for an allow.
import { fits } from './rules.ts';
import type { Part, Script } from './script.ts';
import { HOLE, isKnown, programOf, type Word } from './word.ts';

/** `maybe` if it depends on what is only known at run time. */
export type Match = 'yes' | 'maybe' | undefined;

export const GIT_VALUED: RegExp = /^(-[Cc]|--(git-dir|work-tree|namespace|config-env|attr-source))$/;
const MOST_OPTIONS = 64;

/** A pattern's literal pieces; twice if it ends in ` *`, which also stands for no arguments. */
function formsOf(pattern: string): string[][] {
  const tidy = pattern.replace(/[ \t]+/g, ' ');
  const forms = tidy.endsWith(' *') ? [tidy, tidy.slice(0, -2)] : [tidy];
  return forms.map((form) => form.split(/(?<!\\)\*/).map((piece) => piece.replaceAll('\\*', '*')));
}

export function escapePattern(text: string): string {
  return text.replaceAll('*', '\\*');
}

function join(words: readonly Word[], form: 'raw' | 'text'): string {
  return words.map((word) => word[form]).join(' ');
}

export function written({ assignments, words }: Part): string {
  return [...assignments, join(words, 'raw')].join(' ').replaceAll(HOLE, '…');
}

const spellings = new WeakMap<Part, string[]>();

/** A part as written, unquoted, with its program's bare name, and without the options before a subcommand. */
function spellingsOf(part: Part): string[] {
  const known = spellings.get(part);
  if (known) return known;
  const { words } = part;
  const program = programOf(words).toLowerCase();
  const from = (at: number): string => (at < words.length ? `${program} ${join(words.slice(at), 'text')}` : program);
  // A part whose program is unknown has made the whole command ask already.
  const all = program.includes(HOLE) ? [] : [written(part), from(1)];
  if (isKnown(words[0]!)) all.push(join(words, 'text'));
  for (let at = 1; all.length > 0 && /^[-+]/.test(words[at]?.text ?? '');) {
    if (at > MOST_OPTIONS) {
      all.push(`${program} ${HOLE}`);
      break;
    }
    const option = words[at++]!.text;
    if (program === 'git' && GIT_VALUED.test(option)) at++;
    if (at >= words.length || words[at]!.text.startsWith('-')) continue;
    all.push(from(at));
    // Another program's option may or may not take a value.
    if (program !== 'git' && !option.includes('=') && ++at < words.length) all.push(from(at));
  }
  spellings.set(part, all);
  return all;
}

/** Whether some text fits both a pattern and a spelling with holes. A hole may be empty, and take a space with it. */
function mayFit(pieces: string[], spelling: string): boolean {
  if (!spelling.includes(HOLE)) return false;
  const known = spelling.replaceAll(`${HOLE} `, HOLE).split(HOLE);
  if (pieces.length === 1) return fits(known, pieces[0]!) || fits(known, `${pieces[0]} `);
  const [a, b, y, z] = [pieces[0]!, known[0]!, pieces.at(-1)!, known.at(-1)!];
  return (a.startsWith(b) || b.startsWith(a)) && (y.endsWith(z) || z.endsWith(y));
}

/** Whether a part lacks an option that a pattern spells out, whatever its holes hold: `*.pyc` is never `-rf`. */
function lacksOption(pieces: string[], { words }: Part): boolean {
  if (/["'\\]/.test(pieces[0]!) || words.some(({ spreads }) => spreads === 'anything')) return false;
  const needed = pieces[0]!.split(' ').slice(1, pieces.length > 1 ? -1 : undefined);
  const mayBe = (word: Word, text: string): boolean => word.raw === text || fits(word.text.split(HOLE), text);
  return needed.some((text) => text.startsWith('-') && !words.some((word) => mayBe(word, text)));
}

/** Whether a deny or ask pattern meets any part of a command, and which. */
export function guardMatch(pattern: string, script: Script): { match: Match; text?: string } {
  const forms = formsOf(pattern);
  const find = (test: (pieces: string[], text: string, part: Part) => boolean): Part | undefined =>
    script.parts.find((part) => spellingsOf(part).some((text) => forms.some((pieces) => test(pieces, text, part))));
  const sure = find(fits);
  if (sure) return { match: 'yes', text: written(sure) };
  if (/[|&;<>]/.test(pattern)) {
    const tight = (text: string): string => text.replace(/\s+/g, ' ').replace(/ ?([|&;<>]) ?/g, '$1');
    const tightForms = formsOf(tight(pattern));
    const text = script.phrases.find((phrase) => tightForms.some((pieces) => fits(pieces, tight(phrase.trim()))));
    if (text) return { match: 'yes', text };
  }
  const possible = find((pieces, text, part) => mayFit(pieces, text) && !lacksOption(pieces, part));
  return possible ? { match: 'maybe', text: written(possible) } : { match: undefined };
}

/** Whether an allow pattern without a `*` spells out this very text. */
export function allowsExactly(pattern: string, text: string): boolean {
  return pattern === escapePattern(text.trim());
}

/** Whether an allow pattern covers a part as it was written. */
export function allows(pattern: string, part: Part): boolean {
  const { words, assignments } = part;
  if (allowsExactly(pattern, written(part))) return true;
  if (needsExactRule(words)) return false;
  const texts = [written(part)];
  if (assignments.length === 0 && words.every(({ text }) => !/\s/.test(text))) texts.push(join(words, 'text'));
  return formsOf(pattern).some((pieces) => texts.some((text) => fits(pieces, text)));
}

/** `Bash(find *)` is meant for finding, and not for all that find can be made to do. */
function needsExactRule(words: readonly Word[]): boolean {
  const program = programOf(words);
  if (program === 'find') return words.some(({ text }) => /^-(exec|ok|delete|fprint|fls)/.test(text));
  return /^(watch|setsid|flock)$/.test(program);
}
