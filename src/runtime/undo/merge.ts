import { diffArrays } from 'diff';

/** Past this, two versions have too little in common to be worth comparing. */
export const MOST_EDITS: number = 5000;

/** Lines `start` to `end` of the base become `lines`. */
interface Hunk {
  start: number;
  end: number;
  lines: string[];
}

export function isBinary(bytes: Buffer): boolean {
  return bytes.includes(0);
}

/** One character for each byte, so that any encoding and line ending survives. */
function linesOf(bytes: Buffer): string[] {
  return bytes.toString('latin1').match(/[^\n]*\n|[^\n]+/g) ?? [];
}

function hunks(base: string[], other: Buffer): Hunk[] | undefined {
  const parts = diffArrays(base, linesOf(other), { maxEditLength: MOST_EDITS });
  const found: Hunk[] = [];
  let [at, open]: [number, Hunk | undefined] = [0, undefined];
  for (const { added, removed, value } of parts ?? []) {
    if (!added && !removed) open = undefined;
    else if (!open) found.push((open = { start: at, end: at, lines: [] }));
    if (added) open!.lines = open!.lines.concat(value);
    else at += value.length;
    if (open) open.end = at;
  }
  return parts && found;
}

/** Both sets of changes to `base`, or undefined where they touch the same lines. */
export function merge(base: Buffer, ours: Buffer, theirs: Buffer): Buffer | undefined {
  if ([base, ours, theirs].some(isBinary)) return undefined;
  const lines = linesOf(base);
  const [one, other] = [hunks(lines, ours), hunks(lines, theirs)];
  if (!one || !other) return undefined;
  let [text, previous]: [string, Hunk | undefined] = ['', undefined];
  for (const hunk of [...one, ...other].sort((a, b) => a.start - b.start || a.end - b.end)) {
    if (JSON.stringify(hunk) === JSON.stringify(previous)) continue;
    // Two insertions at one place have no order, and nothing can follow a last line that lacks its end.
    if (previous && (hunk.start < previous.end || hunk.end === previous.start)) return undefined;
    text += lines.slice(previous?.end ?? 0, hunk.start).join('');
    if (text !== '' && !text.endsWith('\n') && hunk.lines.length > 0) return undefined;
    text += hunk.lines.join('');
    previous = hunk;
  }
  return Buffer.from(text + lines.slice(previous?.end ?? 0).join(''), 'latin1');
}
