import { setTimeout as sleep } from 'node:timers/promises';
import { ModelError, type ModelReply, type ModelRequest } from '../models/model.ts';
import { messageOf } from '../protocol/errors.ts';
import type { Charge, EventOf } from '../protocol/events.ts';
import type { Usage } from '../protocol/messages.ts';
import { formatDuration } from '../protocol/text.ts';
import { withoutTrailingCommas } from './repair.ts';
import { declareSetup, resetPrefix } from './setup.ts';
import type { Turn } from './turn.ts';

const RETRIES = 6;
const BACKOFF_MS = 500;
const LONGEST_BACKOFF_MS = 30_000;
/** A provider that asks for a longer wait than this is not waited for. */
const LONGEST_WAIT_MS = 5 * 60_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const IDLE_SECONDS = 300;
/** Long enough for a request to be on its way. */
const THINKING_AFTER_MS = 30;

/** Streams one attempt. Nothing counts until the terminal event has come. */
async function attempt(turn: Turn, request: ModelRequest, onAborted: (usage: Usage) => void): Promise<ModelReply> {
  const abort = new AbortController();
  const stop = (): void => abort.abort(turn.signal.reason);
  const seconds = turn.retry.idleSeconds ?? turn.model.idleSeconds ?? IDLE_SECONDS;
  const idle = setTimeout(
    () => {
      abort.abort(new ModelError('transient', `The model sent nothing for ${formatDuration(seconds * 1000)}.`));
    },
    Math.min(seconds * 1000, LONGEST_TIMER_MS),
  );
  const thinking = setTimeout(() => {
    try {
      for (const hooks of turn.hooks) hooks.whileThinking?.(turn);
    } catch (error) {
      turn.stop({ stopReason: 'failed', reason: messageOf(error) });
    }
  }, THINKING_AFTER_MS);
  turn.signal.addEventListener('abort', stop);
  try {
    turn.signal.throwIfAborted();
    let reply: ModelReply | undefined;
    for await (const event of turn.model.stream(request, abort.signal, onAborted)) {
      idle.refresh();
      if (event.type === 'reply') reply = event;
      else if (event.type !== 'call_delta') turn.emit(event);
    }
    if (reply) return reply;
    throw new ModelError('transient', 'The reply ended before it was complete.');
  } catch (error) {
    throw abort.signal.aborted ? abort.signal.reason : error;
  } finally {
    clearTimeout(idle);
    clearTimeout(thinking);
    turn.signal.removeEventListener('abort', stop);
  }
}

/** Missing usage is unknown, not zero: limits still need a figure, so one is worked out from sizes. */
function charge(turn: Turn, request: ModelRequest, { usage, content }: ModelReply): Charge {
  if (usage) return { usage, cost: turn.model.cost(usage) };
  const tokens = (value: unknown): number =>
    Math.ceil(JSON.stringify(value, (key: string, item: unknown): unknown => (key === 'data' ? '' : item)).length / 4);
  const guess = { input: tokens(request), cacheRead: 0, cacheWrite: 0, output: tokens(content) };
  return { usage: guess, cost: turn.model.cost(guess), estimated: true };
}

/** How long to wait before another try, or the error that ends the turn. */
function afterFailure(turn: Turn, error: ModelError, failures: number): number | ModelError {
  const final = (advice: string): ModelError =>
    new ModelError(error.kind, `${error.message} ${advice}`, { cause: error });
  if (error.kind === 'overflow') {
    if (turn.history.isMostlyNewInput())
      return final('The prompt was left out of the session: put it in a file, and name that.');
    return final('Continue with a model that has a larger window, or start a new session.');
  }
  if (error.kind === 'stale_reasoning' && turn.history.hasReasoning) return 0;
  if (error.kind !== 'transient') return error;
  const asked = error.retryAfterMs ?? 0;
  if (asked > LONGEST_WAIT_MS)
    return final(`The provider asks for a wait of ${formatDuration(asked)}; continue after that.`);
  if (failures > (turn.retry.retries ?? RETRIES))
    return failures > 1 ? final(`It was tried ${failures} times.`) : error;
  const backoff = Math.min((turn.retry.backoffMs ?? BACKOFF_MS) * 2 ** (failures - 1), LONGEST_BACKOFF_MS);
  return Math.ceil(Math.max(asked, backoff * (1 - Math.random() / 2)));
}

/** Sends all that the model has yet to see, retrying what is worth it, and logs its reply. */
export async function callModel(turn: Turn): Promise<EventOf<'reply'>> {
  const { history, model } = turn;
  await declareSetup(turn);
  for (let failures = 1; ; failures++) {
    await turn.append({ type: 'step_start' });
    const request = history.request();
    let usage: Usage | undefined;
    const logFailure = (reason: string, retryInMs?: number): Promise<unknown> =>
      turn.append({ type: 'model_error', reason, retryInMs, usage, cost: usage && model.cost(usage) });
    try {
      const reply = await attempt(turn, request, (billed) => (usage = billed));
      const content = history.withUniqueIds(reply.content.map(withoutTrailingCommas));
      const [event] = await turn.append({
        type: 'reply',
        model: model.name,
        content,
        finish: reply.finish,
        ...charge(turn, request, reply),
      });
      return event as EventOf<'reply'>;
    } catch (error) {
      if (!(error instanceof ModelError)) {
        if (usage) await logFailure(messageOf(error));
        throw error;
      }
      const next = afterFailure(turn, error, failures);
      usage ??= error.usage;
      await logFailure(error.message, typeof next === 'number' ? next : undefined);
      // Otherwise every later request would carry it, and fail.
      if (error.kind === 'overflow' && history.isMostlyNewInput()) await turn.append({ type: 'input_dropped' });
      if (typeof next !== 'number') throw next;
      if (error.kind === 'stale_reasoning') await resetPrefix(turn, 'the provider refused earlier reasoning');
      await sleep(next, undefined, { signal: turn.signal });
    }
  }
}
