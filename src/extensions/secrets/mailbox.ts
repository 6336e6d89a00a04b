import { closeSync, constants, fstatSync, type FSWatcher, mkdirSync, openSync, watch, writeSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../protocol/errors.ts';
import { attempt, entriesOf, entryAt } from '../../sandbox/paths.ts';
import { startOf } from '../../sandbox/start-of.ts';
import { DIFF_BYTES } from './git-scripts.ts';

const POLL_MS = 100;

/**
 * Answers the git hooks' requests, which are files in a folder that commands share with hames. Waiting for them takes
 * no process inside. Commands control all that is in the folder, so hames makes and removes nothing there.
 */
export class Mailbox {
  readonly #answer: (request: Buffer) => Promise<string>;
  #taken = new Set<string>();
  #watcher: Pick<FSWatcher, 'close'> | undefined;
  #watched: string | undefined;

  constructor(answer: (request: Buffer) => Promise<string>) {
    this.#answer = answer;
  }

  /** Makes and watches the folder, unless that is done and no command has removed it. */
  open(folder: string): void {
    if (this.#watched && this.#watched === identity(folder)) return;
    this.close();
    attempt(() => mkdirSync(folder, { recursive: true, mode: 0o700 }));
    this.#watched = identity(folder);
    const collect = (): void => this.#collect(folder);
    // A user's file watches can run out.
    this.#watcher =
      attempt(() => watch(folder, { persistent: false }, collect).on('error', () => this.close())) ??
      setInterval(collect, POLL_MS).unref();
  }

  close(): void {
    this.#watcher?.close();
    this.#watcher = this.#watched = undefined;
  }

  #collect(folder: string): void {
    const jobs = new Set(entriesOf(folder).flatMap(({ name }) => /^\d+-\d+(?=\.request$)/.exec(name)?.[0] ?? []));
    for (const job of jobs.difference(this.#taken)) this.#serve(join(folder, job)).catch(() => {});
    this.#taken = jobs;
  }

  async #serve(job: string): Promise<void> {
    const pipe = openSync(`${job}.answer`, constants.O_WRONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW);
    try {
      const request = fstatSync(pipe).isFIFO() && startOf(`${job}.request`, DIFF_BYTES);
      if (!request) return;
      const failed = (error: unknown): string =>
        `hames stopped this, because its check for secrets failed: ${messageOf(error)}`;
      writeSync(pipe, `${await this.#answer(request).catch(failed)}\0`);
    } finally {
      closeSync(pipe);
    }
  }
}

function identity(folder: string): string | undefined {
  const entry = entryAt(folder);
  return entry && `${entry.ino} ${entry.birthtimeMs}`;
}
