import { hash } from 'node:crypto';
import type { Dialect, FakeRequest, Reading } from './types.ts';

export function digest(...texts: string[]): string {
  return hash('sha256', texts.join('\0'), 'base64url').slice(0, 22);
}

/** A prompt cache that never expires and has no minimum size, and the last request of each conversation. */
export class PromptCache {
  readonly #entries = new Set<string>();
  readonly #latest = new Map<string, { length: number; prefix: string | undefined }>();

  visit(dialect: Dialect, model: string, reading: Reading): Pick<FakeRequest, 'usage' | 'extendsPrevious'> {
    const { pieces, messages } = reading;
    let [prefix, total] = ['', 0];
    const prefixes = pieces.map((piece) => (prefix = digest(prefix, piece.text)));
    const sizes = pieces.map((piece) => (total += piece.tokens));
    const keyAt = (index: number): string => `${model} ${prefixes[index]}`;
    const marks = pieces.flatMap((piece, index) => (piece.marked ? [index] : []));

    let cacheRead = 0;
    for (const mark of marks) {
      for (let index = mark; index >= Math.max(mark - dialect.lookBack, 0); index--) {
        if (this.#entries.has(keyAt(index))) cacheRead = Math.max(cacheRead, sizes[index] ?? 0);
      }
    }
    for (const mark of marks) this.#entries.add(keyAt(mark));
    const cacheWrite = dialect.billsWrites ? (sizes[marks.at(-1) ?? -1] ?? 0) - cacheRead : 0;

    const conversation = digest(dialect.protocol, JSON.stringify(messages[0]));
    const previous = this.#latest.get(conversation);
    this.#latest.set(conversation, { length: pieces.length, prefix });
    return {
      usage: { input: total - cacheRead - cacheWrite, cacheRead, cacheWrite },
      extendsPrevious: previous && prefixes[previous.length - 1] === previous.prefix,
    };
  }
}
