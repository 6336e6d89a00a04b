import { isUtf8 } from 'node:buffer';
import { fstatSync } from 'node:fs';
import { HamesError } from '../protocol/errors.ts';
import { isBlank } from '../protocol/text.ts';
import { PROMPT_BYTES, promptTooLarge } from '../runtime/index.ts';
import { say } from './terminal.ts';

async function pipedText(): Promise<string> {
  // A terminal and /dev/null are both character devices, and neither has anything to add.
  if (fstatSync(0).isCharacterDevice()) return '';
  const waiting = setTimeout(say, 2000, 'Waiting for stdin to end. If there is nothing to read, add </dev/null.');
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
      if ((size += chunk.length) > PROMPT_BYTES) throw promptTooLarge();
      chunks.push(chunk);
    }
  } finally {
    clearTimeout(waiting);
  }
  const bytes = Buffer.concat(chunks);
  if (isUtf8(bytes) && !bytes.includes(0)) return new TextDecoder().decode(bytes);
  throw new HamesError(
    'invalid_option',
    'Stdin is binary, UTF-16 or another encoding than UTF-8. Convert it, or name the file in the prompt.',
  );
}

/** The words of the command line, then whatever was piped in; undefined if there is neither. */
export async function readPrompt(words: readonly string[]): Promise<string | undefined> {
  const parts = [words.join(' '), await pipedText()].filter((part) => !isBlank(part));
  return parts.length > 0 || words.length > 0 ? parts.join('\n\n') : undefined;
}
