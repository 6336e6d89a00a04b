import { Approvals } from '../harness/approvals.ts';
import { History } from '../harness/history.ts';
import type { ModelRequest } from '../models/model.ts';
import { HamesError } from '../protocol/errors.ts';
import type { EventOf } from '../protocol/events.ts';
import { plural } from '../protocol/text.ts';
import type { SessionStore } from '../session/store.ts';

/** The request of a session's nth step, or of its latest: a pure function of the log. Retries belong to their step. */
export async function requestAt(store: SessionStore, id: string, step?: number): Promise<ModelRequest> {
  const history = new History();
  let request: ModelRequest | undefined;
  let [replies, steps] = [0, 0];
  for await (const page of store.read(id)) {
    for (const event of page) {
      history.apply(event);
      if (event.type === 'reply') replies++;
      if (event.type !== 'step_start') continue;
      steps = replies + 1;
      if (step === undefined || step === steps) request = history.request();
    }
  }
  if (request) return request;
  throw new HamesError('invalid_option', `Session ${id} has ${plural(steps, 'step')}, so there is no such request.`);
}

/** The questions that a session's log leaves open. */
export async function waitingIn(store: SessionStore, id: string): Promise<EventOf<'approval_request'>[]> {
  const approvals = new Approvals();
  for await (const page of store.read(id)) for (const event of page) approvals.apply(event);
  return approvals.waiting;
}
