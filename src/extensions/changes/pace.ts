import type { SessionEvent } from '../../protocol/events.ts';
import type { JsonObject } from '../../protocol/messages.ts';

/** What the log says about when a scan is needed, and whether there is time for one. */
export class Pace {
  /** The `seq` of the latest `step_start`. */
  step = 0;
  /** The latest step with a call that may have changed files since the last scan. */
  owed: number | undefined;
  /** The latest step that ran any call. */
  called = 0;
  /** How long the latest reply took. */
  modelMs = 0;
  /** The user has been told that the workspace is not scanned. */
  warned = false;
  readonly #jobs = new Set<unknown>();
  #stepTime = 0;

  get hasJobs(): boolean {
    return this.#jobs.size > 0;
  }

  fold(event: SessionEvent): void {
    if (event.type === 'step_start') {
      this.step = event.seq;
      this.#stepTime = event.time;
    } else if (event.type === 'reply') {
      this.modelMs = event.time - this.#stepTime;
    } else if (event.type === 'tool_call') {
      this.called = this.step;
      if (!event.readOnly) this.owed = this.step;
    } else if (event.type === 'tool_result' || (event.type === 'note' && event.source === 'shell')) {
      if (event.data) this.#track(event.data as JsonObject);
    } else if (event.type === 'warning' && event.source === 'changes') {
      this.warned = true;
    }
  }

  #track({ job, running, lost }: JsonObject): void {
    if (running && job !== undefined) this.#jobs.add(job);
    // A job may have written until it ended, so one more scan is due.
    else if (this.#jobs.delete(job)) this.owed = this.called;
    if (Array.isArray(lost)) for (const id of lost) this.#jobs.delete(id);
  }
}
