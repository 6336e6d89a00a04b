import { isUtf8 } from 'node:buffer';
import { RESULT_BYTES, toolOutput, type ToolOutput } from '../../harness/tool.ts';
import type { Part } from '../../protocol/messages.ts';
import { formatBytes, plural } from '../../protocol/text.ts';
import { hashOf, list, readFromLine } from '../../sandbox/files.ts';
import { decode } from './encoding.ts';
import { FILE_BYTES, type FileContext, locate, type Located, notFound, oneLine } from './locate.ts';
import { fit, page, PAGE_LINES, type PageRequest, skipLines } from './page.ts';

export interface ReadInput {
  path: string;
  offset?: number;
  limit?: number;
}

/** How much of a file too large to load is fetched for one page. */
const WINDOW_BYTES = 1024 * 1024;
const FOOTER_BYTES = 512;
const SNIFFED_BYTES = 8192;

/** By first bytes, read as Latin-1. */
const IMAGES = /^(\x89PNG\r\n|\xFF\xD8\xFF|GIF8[79]a|RIFF[^]{4}WEBP)/;
const BINARIES: [start: string, type: string][] = [
  ['PK\x03\x04', 'a ZIP archive, or a document stored as one'],
  ['\x1F\x8B', 'a gzip archive'],
  ['\x7FELF', 'an ELF program or library'],
  ['SQLite format 3\0', 'an SQLite database'],
  ['\0asm', 'a WebAssembly module'],
];

export async function read({ path, offset, limit = PAGE_LINES }: ReadInput, context: FileContext): Promise<ToolOutput> {
  const file = await locate(context, path, 'read', FILE_BYTES);
  if (file.kind === 'missing') throw await notFound(context, file);
  const request = { offset: offset || 1, limit, budget: RESULT_BYTES - FOOTER_BYTES - Buffer.byteLength(file.note) };
  if (file.kind === 'folder') return toolOutput({ content: file.note + (await readFolder(file, request, context)) });
  const content = await readFile(file, request, context);
  return toolOutput({ content, data: { path: file.resolved, ...(file.whole && { hash: hashOf(file.bytes) }) } });
}

async function readFile(file: Located, request: PageRequest, context: FileContext): Promise<string | Part[]> {
  const start = file.bytes.toString('latin1', 0, 16);
  const describe = (type: string, advice: string): string =>
    `${file.label} is ${type} (${formatBytes(file.size)}). ${advice}`;
  if (IMAGES.test(start)) {
    if (!file.whole) return describe('an image', `Shrink it below ${formatBytes(FILE_BYTES)} through bash to view it.`);
    return (await import('./image.ts')).attachImage(file.bytes, file.label);
  }
  if (start.startsWith('%PDF-')) return describe('a PDF', 'Extract its text through bash, as with pdftotext FILE -');

  const { body, marked } = decode(file.bytes);
  const type = BINARIES.find(([magic]) => start.startsWith(magic))?.[1];
  if (type || body.subarray(0, SNIFFED_BYTES).includes(0)) {
    return describe(type ?? 'a binary file', 'Inspect it through bash.');
  }
  if (file.whole) return file.note + readLoaded(body, request);
  if (marked?.startsWith('UTF-16')) return describe(`${marked} text`, 'Convert it with iconv through bash to read it.');
  return file.note + (await readHuge(file, request, context));
}

function readLoaded(body: Buffer, request: PageRequest): string {
  if (body.length === 0) return '[The file is empty.]';
  const before = skipLines(body, request.offset - 1);
  const rest = body.subarray(before.end);
  if (rest.length === 0) throw pastEnd(request, `file, which has ${plural(before.count, 'line')}`);
  const { lines, end } = page(rest, request, false);
  const after = skipLines(rest.subarray(end), Infinity).count;
  const total = before.count + lines.length + after;
  if (lines.length < total) lines.push(footer('Lines', request, lines.length, `${total}`, after > 0));
  if (!isUtf8(rest.subarray(0, end))) lines.push('[Bytes that are not UTF-8 are shown as \uFFFD. edit keeps them.]');
  return lines.join('\n');
}

async function readHuge(file: Located, request: PageRequest, { sandbox, signal }: FileContext): Promise<string> {
  const window = await readFromLine(sandbox, file.resolved, request.offset, WINDOW_BYTES, signal);
  if (window.length === 0) throw pastEnd(request, 'file; wc -l through bash counts its lines');
  const cut = window.length === WINDOW_BYTES;
  const body = request.offset === 1 ? decode(window).body : window;
  const { lines, end } = page(body, request, cut);
  const more = cut || end < body.length;
  return [...lines, footer('Lines', request, lines.length, formatBytes(file.size), more)].join('\n');
}

async function readFolder(folder: Located, request: PageRequest, { sandbox, signal }: FileContext): Promise<string> {
  const names = await list(sandbox, folder.resolved, signal);
  if (!names) throw new Error(`${folder.label} has too many entries to list. Use glob with a pattern.`);
  if (names.length === 0) return '[The folder is empty.]';
  const from = request.offset - 1;
  if (from >= names.length) throw pastEnd(request, `folder, which has ${plural(names.length, 'name')}`);
  const lines = fit(names.slice(from, from + Math.min(request.limit, PAGE_LINES)).map(oneLine), request.budget);
  if (lines.length < names.length) {
    lines.push(footer('Entries', request, lines.length, `${names.length}`, from + lines.length < names.length));
  }
  return lines.join('\n');
}

function footer(noun: string, { offset }: PageRequest, count: number, total: string, more: boolean): string {
  const next = more ? `Continue with offset=${offset + count}.` : 'That is the end.';
  return `[${noun} ${offset}-${offset + count - 1} of ${total}. ${next}]`;
}

function pastEnd({ offset }: PageRequest, what: string): Error {
  return new Error(`Offset ${offset} is past the end of the ${what}.`);
}
