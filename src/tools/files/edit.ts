import { isAscii, isUtf8 } from 'node:buffer';
import type { ToolOutput } from '../../harness/tool.ts';
import { plural } from '../../protocol/text.ts';
import { type Change, change, checkSize, checkWellFormed, type Freshness } from './change.ts';
import { decode, encode, withoutMark } from './encoding.ts';
import { type FileContext, type Located, notFound } from './locate.ts';
import { byteString, findMatches, lineNumbers, type Match, MOST_MATCHES } from './match.ts';
import { explainMismatch } from './mismatch.ts';
import { splice } from './splice.ts';

export interface EditInput {
  path: string;
  old_string: string;
  new_string: string;
  replace_all?: boolean;
}

const STALE = 'The file has changed since you read it';

export function edit(input: EditInput, context: FileContext): Promise<ToolOutput> {
  if (withoutMark(input.old_string) === '') {
    throw new Error(
      'old_string is empty. Nothing was changed. To insert, give a line next to the place and repeat it in ' +
        'new_string; to create or fill a file, use write.',
    );
  }
  if (input.old_string === input.new_string) throw new Error('old_string and new_string are the same: nothing to do.');
  checkWellFormed('new_string', input.new_string);
  return change(context, input.path, async (file: Located, freshness: Freshness): Promise<Change> => {
    if (file.kind === 'missing') throw await notFound(context, file);
    return planEdit(file, input, freshness === 'changed');
  });
}

/** The file's bytes after the edit. Throws, with advice, unless the edit has one meaning. */
export function planEdit(file: Pick<Located, 'label' | 'bytes'>, input: EditInput, stale: boolean): Change {
  const { body, marked } = decode(file.bytes);
  if (marked && !encode({ body, marked }).equals(file.bytes)) {
    throw new Error(`${file.label} is malformed ${marked}, which an edit would alter. Nothing was changed. Use bash.`);
  }
  const withMark = marked && input.old_string.startsWith('\uFEFF');
  const [oldText, newText] = withMark
    ? [withoutMark(input.old_string), withoutMark(input.new_string)]
    : [input.old_string, input.new_string];
  const [text, wanted, replacement] = [byteString(body), byteString(oldText), byteString(newText)];
  const { matches, fallback } = findMatches(text, wanted, input.replace_all ? 'all' : stale ? 'exact' : 'loose');

  const [match] = matches;
  if (!match) {
    const hints = [
      `old_string is not in ${file.label}. Nothing was changed.`,
      stale && `${STALE}, so only an exact match counts.`,
      !isUtf8(body) && oldText.includes('\uFFFD') && 'U+FFFD stands for bytes that are not UTF-8: match around them.',
      explainMismatch(body.toString(), oldText),
    ];
    throw new Error(hints.filter(Boolean).join(' '));
  }
  if (matches.length > 1 && !input.replace_all) throw ambiguous(file.label, text, matches, fallback);
  // Where the match itself holds UTF-8, the file is UTF-8 with some damage rather than in another encoding.
  if (!isAscii(Buffer.from(newText)) && isAscii(body.subarray(match.start, match.end)) && !isUtf8(body)) {
    throw new Error(
      `${file.label} is not UTF-8, so characters beyond ASCII would be garbled in it. Nothing was changed. ` +
        'Keep new_string to ASCII, or convert with iconv through bash.',
    );
  }
  checkSize(text.length + matches.length * (replacement.length - wanted.length));

  const result = splice(text, matches, wanted, replacement);
  if (result.text === text) {
    throw new Error(`That leaves ${file.label} as it is: edit keeps a file's line endings. To convert them, use bash.`);
  }
  const [first, last] = lineNumbers(result.text, [result.start, Math.max(result.start, result.end - 1)]);
  const report = [
    `Edited ${file.label}:`,
    input.replace_all && `${plural(matches.length, 'replacement')} in`,
    first === last ? `line ${first}.` : `lines ${first}-${last}.`,
    fallback && `It matched only after ${fallback}.`,
    stale && `${STALE}; read it again before relying on the rest.`,
  ];
  const bytes = encode({ body: Buffer.from(result.text, 'latin1'), marked });
  return { bytes, report: report.filter(Boolean).join(' ') };
}

function ambiguous(label: string, text: string, matches: Match[], fallback: string | undefined): Error {
  const starts = matches.map(({ start }) => start);
  const lines = [...new Set(lineNumbers(text, starts))];
  const count = `${matches.length}${matches.length === MOST_MATCHES ? ' or more' : ''}`;
  const where = `${lines.length === 1 ? 'line' : 'lines'} ${lines.join(', ')}${fallback ? `, after ${fallback}` : ''}`;
  return new Error(
    `old_string matches ${count} places in ${label} (${where}). Nothing was changed. ` +
      `Add surrounding text to pick one${fallback ? '' : ', or set replace_all'}.`,
  );
}
