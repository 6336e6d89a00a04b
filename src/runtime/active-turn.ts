import type { Log } from '../harness/log.ts';
import type { Inbox } from '../harness/run-turn.ts';
import { TurnStopped } from '../harness/stop.ts';
import type { AgentEvent, Ending, EventData } from '../protocol/events.ts';

export type Follower = (event: AgentEvent) => void;

/** A turn under way, as its callers see it: they follow it, join input to it, and stop it. */
export class ActiveTurn<Result> implements Inbox {
  readonly #log: Log;
  readonly #abort = new AbortController();
  readonly #begun = Promise.withResolvers<void>();
  readonly #result = Promise.withResolvers<Result>();
  readonly #followers: Follower[] = [];
  #took = false;

  readonly signal: AbortSignal = this.#abort.signal;
  readonly result: Promise<Result> = this.#result.promise;
  /** As `result`, but never rejects. */
  readonly over: Promise<unknown> = this.result.catch(() => {});
  /** Resolves once the turn takes input, or never will. */
  readonly begun: Promise<unknown> = Promise.race([this.#begun.promise, this.over]);
  accepting = false;

  constructor(log: Log) {
    this.#log = log;
  }

  start(work: () => Promise<Result>): Promise<Result> {
    this.#result.resolve(work());
    return this.result;
  }

  follow(follower: Follower | undefined, signal: AbortSignal | undefined): void {
    if (follower) this.#followers.push(follower);
    if (!signal) return;
    const interrupt = (): void => this.interrupt();
    if (signal.aborted) interrupt();
    signal.addEventListener('abort', interrupt);
    void this.over.then(() => signal.removeEventListener('abort', interrupt));
  }

  publish(event: AgentEvent): void {
    for (const follower of this.#followers) follower(event);
  }

  async join(input: EventData[]): Promise<void> {
    if (input.length === 0) return;
    this.#took = true;
    await this.#log.append(input);
  }

  interrupt(): void {
    this.stop({ stopReason: 'interrupted', reason: 'The turn was interrupted.' });
  }

  stop(ending: Ending): void {
    this.accepting = false;
    this.#abort.abort(new TurnStopped(ending));
  }

  open(): void {
    [this.accepting, this.#took] = [!this.signal.aborted, false];
    this.#begun.resolve();
  }

  async close(): Promise<boolean> {
    this.accepting = false;
    await this.#log.settled();
    return this.#took;
  }
}
