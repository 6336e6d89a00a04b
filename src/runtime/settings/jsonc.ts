import { closeSync, constants, fstatSync, openSync, readFileSync } from 'node:fs';
import { type Node, type ParseError, parseTree, printParseErrorCode } from 'jsonc-parser';
import { HamesError, messageOf } from '../../protocol/errors.ts';
import { formatBytes } from '../../protocol/text.ts';

const FILE_BYTES = 1024 * 1024;

/** JSON with comments and trailing commas. */
export interface Document {
  text: string;
  /** Absent if the file holds no value. */
  tree: Node | undefined;
  /** `FILE:LINE`. */
  place(offset: number): string;
}

export function invalid(place: string, problem: string): HamesError {
  return new HamesError('invalid_settings', `${place}: ${problem}`);
}

function readText(path: string): string {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const file = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    const stats = fstatSync(file);
    if (!stats.isFile()) throw new Error('it is not a regular file');
    if (stats.size > FILE_BYTES) throw new Error(`it is over the limit of ${formatBytes(FILE_BYTES)}`);
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file));
  } finally {
    closeSync(file);
  }
}

export function readDocument(path: string): Document {
  const errors: ParseError[] = [];
  let text: string, tree: Node | undefined;
  try {
    text = readText(path);
    tree = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  } catch (error) {
    throw invalid(path, `This file cannot be read (${messageOf(error)}). Mend or remove it.`);
  }
  const ends = Array.from(text.matchAll(/\r\n?|\n/g), ({ index }) => index);
  // Places are mostly asked for in order, so the search goes on from the last one.
  let line = 0;
  const place = (offset: number): string => {
    while (line > 0 && ends[line - 1]! >= offset) line--;
    while (line < ends.length && ends[line]! < offset) line++;
    return `${path}:${line + 1}`;
  };
  const [first] = errors;
  if (!first) return { text, tree, place };
  const problem = printParseErrorCode(first.error).replace(/(?<=[a-z])(?=[A-Z])/g, ' ');
  throw invalid(place(first.offset), `This is not valid JSON: ${problem.toLowerCase()}. Mend it there.`);
}
