import { Transform, type TransformCallback } from 'node:stream';

/** The part of its Base64 that is the same whatever surrounds it, at each of the three offsets. */
function inBase64(secret: Buffer): string[] {
  return [0, 1, 2].flatMap((offset) => {
    const bytes = Buffer.concat([Buffer.alloc(offset), secret]);
    const [start, end] = [Math.ceil((offset * 4) / 3), Math.floor((bytes.length * 4) / 3)];
    return [bytes.toString('base64').slice(start, end), bytes.toString('base64url').slice(start, end)];
  });
}

function spellingsOf(secret: string): string[] {
  const json = JSON.stringify(secret).slice(1, -1);
  return [secret, json, json.replaceAll('/', '\\/'), encodeURIComponent(secret), ...inBase64(Buffer.from(secret))];
}

/** Overwrites secrets with asterisks. The length stays, so Content-Length and any framing still hold. */
export class Mask {
  readonly #spellings: Buffer[];

  constructor(secrets: readonly string[]) {
    this.#spellings = [...new Set(secrets.flatMap(spellingsOf))]
      .map((text) => Buffer.from(text))
      .sort((a, b) => b.length - a.length);
  }

  /** For text that holds one byte a character, as Node's headers do. */
  header(text: string): string {
    return this.#overwrite(Buffer.from(text, 'latin1')).toString('latin1');
  }

  /** Holds back only what may be the start of a secret, so that a stream of events is not delayed. */
  stream(): Transform {
    let held: Buffer = Buffer.alloc(0);
    return new Transform({
      transform: (chunk: Buffer, _encoding: string, done: TransformCallback): void => {
        const bytes = this.#overwrite(Buffer.concat([held, chunk]));
        const safe = Math.min(...this.#spellings.map((spelling) => unfinishedAt(bytes, spelling)));
        held = bytes.subarray(safe);
        done(null, bytes.subarray(0, safe));
      },
      flush: (done: TransformCallback): void => done(null, held),
    });
  }

  #overwrite(bytes: Buffer): Buffer {
    for (const spelling of this.#spellings) {
      for (let at = bytes.indexOf(spelling); at >= 0; at = bytes.indexOf(spelling, at + spelling.length))
        bytes.fill('*', at, at + spelling.length);
    }
    return bytes;
  }
}

/** Where the bytes end in a start of the spelling; their length if they do not. */
function unfinishedAt(bytes: Buffer, spelling: Buffer): number {
  let at = bytes.indexOf(spelling[0]!, Math.max(0, bytes.length - spelling.length + 1));
  while (at >= 0 && spelling.compare(bytes, at, bytes.length, 0, bytes.length - at) !== 0)
    at = bytes.indexOf(spelling[0]!, at + 1);
  return at < 0 ? bytes.length : at;
}
