import type { SessionEvent } from '../../protocol/events.ts';
import type { JsonObject } from '../../protocol/messages.ts';

/** A lone `&`, which leaves a process running that is no job. */
const DETACHES = /(?<![&|<>])&(?![&>])|\b(?:setsid|coproc)\b/;

/** What the log says about processes that outlive their call. */
export class Background {
  readonly #jobs = new Set<unknown>();
  #detached = false;

  /** A job is running, or a command of this turn looked as if it left a process behind. */
  get mayRun(): boolean {
    return this.#jobs.size > 0 || this.#detached;
  }

  fold(event: SessionEvent): void {
    if (event.type === 'turn_start') {
      this.#detached = false;
    } else if (event.type === 'tool_call' && event.name === 'bash') {
      this.#detached ||= DETACHES.test(event.input.command as string);
    } else if (event.type === 'tool_result' ? /^(?:bash|job)$/.test(event.name) : isShellNote(event)) {
      const { job, running, lost } = (event as { data?: JsonObject }).data ?? {};
      if (running) this.#jobs.add(job);
      else for (const id of [job, lost].flat()) this.#jobs.delete(id);
    }
  }
}

function isShellNote(event: SessionEvent): boolean {
  return event.type === 'note' && event.source === 'shell';
}
