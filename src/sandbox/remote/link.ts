import { randomBytes } from 'node:crypto';
import { HamesError } from '../../protocol/errors.ts';
import { quote } from '../run.ts';
import type { SandboxOptions } from '../sandbox.ts';
import { SUPERVISOR_SCRIPT } from '../supervisor-script.ts';
import { frameReader, type FrameHandlers } from './frames.ts';
import { HELLO, OPENING, RELAY_SCRIPT } from './relay-script.ts';
import { Transport } from './transport.ts';

/** A far side that is silent for this many seconds counts as gone. */
export const PATIENCE_SECONDS = 30;
/** Each piece is answered, so a slow link is not taken for a silent one. */
const PIECE_BYTES = 512 * 1024;

export interface LinkHandlers extends FrameHandlers {
  /** The request to send each second, which shows both ends that the other is there. */
  pulse(): string | undefined;
  ended(): void;
}

export function dropped(): HamesError {
  return new HamesError(
    'sandbox_died',
    'The connection ended while the command ran, so it may have done only part of its work. The next command connects again.',
  );
}

/** Requests to the relay script over one transport, and their answers. */
export class Link {
  readonly #shell: string;
  readonly #transport: Transport;
  readonly #on: LinkHandlers;
  readonly #token = randomBytes(16).toString('hex');
  readonly #answers: PromiseWithResolvers<string>[] = [];
  readonly #timer = setInterval(() => this.#tick(), 1000).unref();
  readonly #ended: Promise<void>;
  #receive = (chunk: Buffer): void => this.#greet(chunk);
  #banner = '';
  #sending: Promise<unknown> = Promise.resolve();
  #silence = 0;
  #waiting = 0;
  #isAlive = true;

  constructor(shell: string, options: SandboxOptions, on: LinkHandlers) {
    this.#shell = shell;
    this.#on = on;
    this.#transport = new Transport(shell, options, (chunk) => this.#receive(chunk));
    this.#ended = this.#transport.ended.then(() => {
      this.#isAlive = false;
      clearInterval(this.#timer);
      for (const answer of this.#answers.splice(0)) answer.reject(dropped());
      on.ended();
    });
  }

  get isAlive(): boolean {
    return this.#isAlive;
  }

  /** Resolves once the relay has printed its facts. */
  async open(workspace: string): Promise<void> {
    const values = { token: this.#token, workspace, supervisor: SUPERVISOR_SCRIPT };
    await this.wait(this.#send(OPENING));
    const assignments = Object.entries(values).map(([name, value]) => `${name}=${quote(value)}\n`);
    await this.ask(assignments.join('') + RELAY_SCRIPT);
  }

  /** The error for a link that ended before it was ready. */
  explain(): HamesError {
    const printed = `${this.#banner}\n${this.#transport.stderr}`.trim().slice(-1000);
    const what = this.#silence >= PATIENCE_SECONDS ? `gave no shell in ${PATIENCE_SECONDS} seconds` : 'gave no shell';
    return new HamesError(
      'sandbox_unavailable',
      `\`${this.#shell}\` ${what}, so nothing ran. It must reach a machine that has bash, pass on its input, and ask nothing. Try it with: echo 'bash --version' | ${this.#shell}${printed && `\nIt printed: ${printed}`}`,
    );
  }

  /** Runs bash text in the relay, with `input` on its stdin. Resolves to the words of its answer. */
  ask(script: string, input?: Uint8Array): Promise<string> {
    return this.wait(this.#request(script, input));
  }

  /** Like `ask`, for a request that nobody waits for. */
  tell(script: string): void {
    this.#request(script).catch(() => {});
  }

  /** `path` is a word of bash. */
  async upload(path: string, bytes: Uint8Array): Promise<void> {
    for (let at = 0; at === 0 || at < bytes.length; at += PIECE_BYTES) {
      const piece = bytes.subarray(at, at + PIECE_BYTES);
      // Whatever fails, the piece is read to its end, or its rest would be taken for requests.
      const store = `cat ${at === 0 ? '>' : '>>'}${path} || { cat >/dev/null; false; }`;
      await this.ask(piece.length > 0 ? `head -c ${piece.length} | { ${store}; }` : `: >${path}`, piece);
    }
  }

  /** Keeps this process alive meanwhile. */
  wait<T>(work: Promise<T>): Promise<T> {
    this.#waiting++;
    this.#timer.ref();
    return work.finally(() => --this.#waiting > 0 || this.#timer.unref());
  }

  /** Resolves once the far side has ended every process, or has stopped answering. */
  stop(): Promise<void> {
    this.#isAlive = false;
    this.#transport.end();
    return this.wait(this.#ended);
  }

  #request(script: string, input?: Uint8Array): Promise<string> {
    const sent = this.#sending.then(() => ({ answer: this.#send(`${script}\0`, input) }));
    const answer = sent.then((request) => request.answer);
    // Some kinds of `head` read ahead, so nothing follows input until it has been taken.
    this.#sending = input ? answer.catch(() => {}) : sent;
    return answer;
  }

  #send(text: string, input?: Uint8Array): Promise<string> {
    if (!this.#isAlive) return Promise.reject(dropped());
    const answer = Promise.withResolvers<string>();
    this.#answers.push(answer);
    this.#transport.write(text);
    if (input) this.#transport.write(input);
    return answer.promise;
  }

  #greet(chunk: Buffer): void {
    this.#banner = (this.#banner + chunk.toString()).slice(-64 * 1024);
    if (!this.#banner.includes(`${HELLO}\n`)) return;
    this.#banner = '';
    this.#receive = frameReader(this.#token, {
      bytes: (bytes) => this.#on.bytes(bytes),
      line: (words) => this.#line(words),
    });
    this.#answers.shift()?.resolve('');
  }

  #line(words: string[]): void {
    if (!this.#isAlive) return;
    this.#silence = 0;
    const [verb, code, ...rest] = words;
    if (verb !== 'answer') return this.#on.line(words);
    const [answer, text] = [this.#answers.shift(), rest.join(' ').trim()];
    if (code === '0') return answer?.resolve(text);
    const message = `A file could not be written through \`${this.#shell}\`, so nothing ran: ${text}. Check that the disk there has room.`;
    answer?.reject(new HamesError('sandbox_unavailable', message));
  }

  /** Counts ticks, not time, so that a machine that slept or a busy process blames nobody. */
  #tick(): void {
    if (++this.#silence >= PATIENCE_SECONDS) return this.#transport.kill();
    const pulse = this.#on.pulse();
    if (pulse) this.tell(pulse);
  }
}
