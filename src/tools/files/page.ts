import { clip, formatBytes } from '../../protocol/text.ts';
import { withoutBrokenWord } from '../broken-word.ts';

export const PAGE_LINES = 2000;
const LINE_LENGTH = 2000;

export interface PageRequest {
  /** The number of the first line to show. */
  offset: number;
  limit: number;
  /** The most bytes that the lines may fill. */
  budget: number;
}

export interface Page {
  /** Numbered, without line endings. */
  lines: string[];
  /** Where the line after them begins. */
  end: number;
}

/** Numbers the lines of `bytes` from its start. If `bytes` is `cut` from a longer text, its last line may be too. */
export function page(bytes: Buffer, { offset, limit, budget }: PageRequest, cut: boolean): Page {
  const lines: string[] = [];
  let at = 0;
  while (at < bytes.length && lines.length < Math.min(limit, PAGE_LINES)) {
    const newline = bytes.indexOf(10, at);
    const unfinished = newline < 0 && cut;
    if (unfinished && lines.length > 0) break;
    let end = newline < 0 ? bytes.length : newline;
    if (newline > at && bytes[newline - 1] === 13) end--;
    // No character takes more than four bytes, so this is all that can be shown, and more if the line is too long.
    const text = bytes.toString('utf8', at, Math.min(end, at + 4 * LINE_LENGTH + 4));
    const size = `${unfinished ? 'over ' : ''}${formatBytes(end - at)}`;
    const shown =
      text.length > LINE_LENGTH
        ? `${withoutBrokenWord(clip(text, LINE_LENGTH), 'end')}… [clipped; the line holds ${size}]`
        : text;
    const line = `${offset + lines.length}\t${shown}`;
    if ((budget -= Buffer.byteLength(line) + 1) < 0) break;
    lines.push(line);
    at = newline < 0 ? bytes.length : newline + 1;
  }
  return { lines, end: at };
}

/** Passes up to `most` lines. Gives how many there were, and where the next begins. */
export function skipLines(bytes: Buffer, most: number): { count: number; end: number } {
  let [count, end] = [0, 0];
  for (; count < most && end < bytes.length; count++) end = bytes.indexOf(10, end) + 1 || bytes.length;
  return { count, end };
}

/** As many of the lines, from the first, as fit in `budget` bytes. */
export function fit(lines: string[], budget: number): string[] {
  const over = lines.findIndex((line) => (budget -= Buffer.byteLength(line) + 1) < 0);
  return over < 0 ? lines : lines.slice(0, over);
}
