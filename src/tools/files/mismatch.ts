// Tells a model why its text is not in a file. Similarity only ever chooses what to show, never what to change.
import { distance } from 'fastest-levenshtein';
import { clip } from '../../protocol/text.ts';
import { withoutBrokenWord } from '../broken-word.ts';

const SHOWN_LINES = 16;
const SHOWN_LENGTH = 300;
const COMPARED_LINES = 50_000;
const COMPARED_LENGTH = 120;

/** The closest region of `text`, numbered, and the first line where it differs from `wanted`. */
export function explainMismatch(text: string, wanted: string): string {
  const lines = text.replace(/\r?\n$/, '').split(/\r?\n/);
  const sought = wanted.replace(/\r?\n$/, '').split(/\r?\n/);
  if (sought.every((line) => /^ *\d+(\t|→|: |$)/.test(line)) && /\D/.test(wanted.trim())) {
    return 'Its lines begin with line numbers, which are not part of the file: leave them out.';
  }
  const first = byEqualLines(lines, sought) ?? bySimilarLine(lines, sought);
  if (first === undefined) return 'Nothing in the file is close to it.';

  const differs = (line: string, index: number): boolean => {
    const actual = lines[first + index];
    if (sought.length === 1) return !actual?.includes(line);
    if (index === 0) return !actual?.endsWith(line);
    return index === sought.length - 1 ? !actual?.startsWith(line) : actual !== line;
  };
  const index = Math.max(sought.findIndex(differs), 0);
  const from = Math.max(first - 1, first + index - SHOWN_LINES / 2, 0);
  const region = lines
    .slice(from, Math.min(first + sought.length + 1, from + SHOWN_LINES))
    .map((line, offset) => `${from + offset + 1}\t${excerpt(line, 0)}`);
  return `The closest text is:\n${region.join('\n')}\n${difference(first + index, lines, sought[index] ?? '')}`;
}

function difference(index: number, lines: string[], sought: string): string {
  const actual = lines[index];
  if (actual === undefined) return `The file has no line for your ${JSON.stringify(excerpt(sought, 0))}.`;
  let same = 0;
  while (same < actual.length && actual[same] === sought[same]) same++;
  const from = Math.max(same - SHOWN_LENGTH / 2, 0);
  const [has, sent] = [actual, sought].map((line) => JSON.stringify(excerpt(line, from)));
  return `The first difference is in line ${index + 1}:\nfile:  ${has}\nyours: ${sent}`;
}

function excerpt(line: string, from: number): string {
  const rest = from > 0 ? `…${withoutBrokenWord(line.slice(from), 'start')}` : line;
  return rest.length > SHOWN_LENGTH
    ? `${withoutBrokenWord(clip(rest, SHOWN_LENGTH), 'end')}…`.toWellFormed()
    : rest.toWellFormed();
}

/** Where `sought` would begin so that most of its text stands on equal lines. */
function byEqualLines(lines: string[], sought: string[]): number | undefined {
  const places = new Map(sought.map((line, index) => [line.trim(), index]));
  const votes = new Map<number, number>();
  let best: number | undefined;
  let most = 0;
  for (const [at, line] of lines.entries()) {
    const key = line.trim();
    const index = places.get(key);
    // A lone bracket says nothing about the place.
    if (index === undefined || key.length < 4) continue;
    const count = (votes.get(at - index) ?? 0) + key.length;
    votes.set(at - index, count);
    if (count > most) [best, most] = [at - index, count];
  }
  return best;
}

/** Where `sought` would begin so that its longest line stands on the most similar one. */
function bySimilarLine(lines: string[], sought: string[]): number | undefined {
  const longest = sought.reduce((a, b) => (b.trim().length > a.trim().length ? b : a));
  const probe = longest.trim().slice(0, COMPARED_LENGTH);
  let best: number | undefined;
  let least = 0.6;
  for (const [at, line] of lines.slice(0, COMPARED_LINES).entries()) {
    const other = line.trim().slice(0, COMPARED_LENGTH);
    const gap = distance(probe, other) / Math.max(probe.length, other.length);
    if (gap < least) [best, least] = [at - sought.indexOf(longest), gap];
  }
  return best;
}
