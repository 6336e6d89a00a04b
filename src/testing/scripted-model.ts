import { parseArguments } from '../models/json.ts';
import type { Model, ModelEvent, ModelReply, ModelRequest } from '../models/model.ts';
import { costOf, type Price } from '../models/price.ts';
import type { Block, Usage } from '../protocol/messages.ts';
import { argumentsOf, replyFrom, wholeUsage, type Script, type ScriptedAnswer } from './script.ts';

export type { Script, ScriptedAnswer, ScriptedCall, ScriptedReply } from './script.ts';

export interface ScriptedModelOptions {
  /** `scripted/model` by default. */
  name?: string;
  /** Without one, every call costs 0. */
  price?: Price;
  appendsTools?: boolean;
}

export interface ScriptedModel extends Model {
  /** Every request so far, as it was when it was made. */
  readonly requests: ModelRequest[];
}

/**
 * A model that says what its script says, in this process.
 *
 * @example
 * const model = scriptedModel([{ calls: [{ name: 'bash', input: { command: 'ls' } }] }, 'Two files.']);
 */
export function scriptedModel(script: Script<ModelRequest>, options: ScriptedModelOptions = {}): ScriptedModel {
  const requests: ModelRequest[] = [];
  let calls = 0;
  return {
    name: options.name ?? 'scripted/model',
    appendsTools: options.appendsTools,
    requests,
    cost: (usage: Usage): number => costOf(usage, options.price) ?? 0,
    async *stream(request: ModelRequest, signal: AbortSignal): AsyncGenerator<ModelEvent> {
      signal.throwIfAborted();
      const index = calls++;
      const seen = { ...request, messages: [...request.messages] };
      requests.push(seen);
      const reply = await abortable(replyFrom(script, seen, index), signal);
      if (reply instanceof Error) throw reply;
      for (const event of eventsOf(replyOf(typeof reply === 'string' ? { text: reply } : reply, index))) {
        signal.throwIfAborted();
        yield event;
      }
    },
  };
}

function replyOf({ text, thinking, calls = [], finish = 'stop', usage }: ScriptedAnswer, index: number): ModelReply {
  const content: Block[] = [];
  if (thinking !== undefined) content.push({ type: 'thinking', text: thinking, replay: { scripted: true } });
  if (text) content.push({ type: 'text', text });
  for (const [position, call] of calls.entries()) {
    content.push({
      type: 'call',
      id: call.id ?? `call_${index}_${position}`,
      name: call.name,
      ...parseArguments(argumentsOf(call)),
      ...(finish === 'length' && position === calls.length - 1 && { cut: true }),
    });
  }
  return { type: 'reply', content, finish, ...(usage && { usage: wholeUsage(usage) }) };
}

function* eventsOf(reply: ModelReply): Generator<ModelEvent> {
  for (const block of reply.content) {
    if (block.type === 'call') yield { type: 'call_delta', name: block.name };
    else if (block.text) yield { type: `${block.type}_delta`, text: block.text };
  }
  yield reply;
}

function abortable<T>(promise: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    promise.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}
