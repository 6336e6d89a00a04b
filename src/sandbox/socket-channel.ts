import { spawn } from 'node:child_process';
import type { Socket } from 'node:net';
import type { HostPrograms } from './programs.ts';
import { Queue } from './queue.ts';
import { quote } from './run.ts';
import type { Command } from './sandbox.ts';
import { OPENER_SCRIPT, RECEIVER_SCRIPT } from './socket-scripts.ts';

const PATIENCE_MS = 20_000;

export interface SocketRequest {
  listen?: (readonly [port: number, address: string])[];
  connect?: number;
}

/** A TCP socket of the sandbox's network, as Node's bare handle, or the error code of the attempt to open it. */
export interface Offer {
  port: number;
  handle?: object;
  code?: string;
}

export interface ChannelEnds {
  /** The host's end of a socket pair. hames never interprets what comes through it. */
  outside: Socket;
  /** The descriptor of the other end, which the supervisor holds and commands do not get. */
  inside: number;
  /** Runs a script inside, with that descriptor. */
  run(script: string): Promise<Command>;
  /** Where hames's Node is inside. */
  node: string;
  programs: HostPrograms;
}

/** Fetches sockets from the sandbox's network, one request at a time. No process stays between requests. */
export class SocketChannel {
  readonly #ends: ChannelEnds;
  readonly #queue = new Queue();
  #lastId = 0;

  constructor(ends: ChannelEnds) {
    this.#ends = ends;
  }

  fetch(request: SocketRequest): Promise<Offer[]> {
    return this.#queue.run(() => this.#fetch(request));
  }

  async #fetch(request: SocketRequest): Promise<Offer[]> {
    const { outside, inside, node, programs } = this.#ends;
    const json = JSON.stringify({ ...request, id: ++this.#lastId, most: request.listen?.length ?? 2 });
    // The very Node that runs now: its path may lie where commands write.
    const args = ['NODE_CHANNEL_FD=3', `/proc/${process.pid}/exe`, '-e', RECEIVER_SCRIPT, json];
    const receiver = spawn(programs.require('env'), args, {
      cwd: '/',
      env: { LD_LIBRARY_PATH: process.env.LD_LIBRARY_PATH },
      stdio: ['ignore', 'ignore', 'ignore', outside, 'ipc'],
      detached: true,
      timeout: PATIENCE_MS,
      killSignal: 'SIGKILL',
    });
    const offers: Offer[] = [];
    const received = new Promise<boolean>((resolve) => {
      receiver.on('message', (message: Offer & { isLast?: true }, handle) => {
        if (message.isLast) resolve(true);
        else offers.push({ ...message, handle });
      });
      receiver.on('error', () => resolve(false)).on('disconnect', () => setImmediate(resolve, false));
    });

    const script = `cd /; unset \${!NODE_@}; NODE_CHANNEL_FD=${inside} exec ${[node, '-e', OPENER_SCRIPT, json].map(quote).join(' ')}`;
    const opener = this.#ends.run(script);
    const opened = opener
      .then(({ exit }) => exit)
      .catch(() => 1)
      .then((code) => code !== 0 && receiver.kill('SIGKILL'));
    const isWhole = await received;
    receiver.kill('SIGKILL');
    if (!isWhole) await opener.then((command) => command.kill()).catch(() => {});
    await opened;
    if (isWhole) return offers;
    for (const { handle } of offers) (handle as { close(): void } | undefined)?.close();
    throw new Error("hames's Node did not hand over the sandbox's sockets");
  }
}
