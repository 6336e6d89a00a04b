import assert from 'node:assert/strict';
import { ModelError, type FailureKind, type Model, type ModelEvent, type ModelReply } from '../models/model.ts';
import type { Message } from '../protocol/messages.ts';
import { textOf } from '../protocol/text.ts';
import type { ConformanceCase } from './conformance.ts';
import { callsOf, requestOf, said, user } from './fake/drive.ts';
import type { ScriptedReply } from './script.ts';

/** Makes a model whose every call is answered with what `next` gives, and something that releases it. */
export type OpenModel = (next: () => Promise<ScriptedReply>) => Promise<{ model: Model; close?: () => Promise<void> }>;

const NEVER = new Promise<never>(() => {});

async function eventsOf(model: Model, messages?: Message[]): Promise<ModelEvent[]> {
  return Array.fromAsync(model.stream(requestOf(messages), new AbortController().signal));
}

async function replyOf(model: Model, messages?: Message[]): Promise<ModelReply> {
  const events = await eventsOf(model, messages);
  const reply = events.at(-1);
  assert.ok(reply?.type === 'reply', 'the last event is the reply');
  assert.equal(events.filter(({ type }) => type === 'reply').length, 1);
  return reply;
}

/**
 * The promises of the `Model` contract.
 *
 * @example
 * const open: OpenModel = async (next) => ({ model: scriptedModel(next) });
 * for (const { name, run } of modelSuite(open)) test(name, run);
 */
export function modelSuite(open: OpenModel): ConformanceCase[] {
  const cases: ConformanceCase[] = [];
  type Step = ScriptedReply | (() => Promise<ScriptedReply>);
  function promise(name: string, script: Step[], check: (model: Model, asked: () => number) => Promise<void>): void {
    async function run(): Promise<void> {
      let asked = 0;
      const { model, close } = await open(async (): Promise<ScriptedReply> => {
        const step = script[asked++] ?? new Error('The model was asked once too often.');
        return typeof step === 'function' ? step() : step;
      });
      try {
        await check(model, (): number => asked);
      } finally {
        await close?.();
      }
    }
    cases.push({ name, run });
  }

  const words = 'Grüße, 世界 🌍\n"quoted" \\ data: [DONE]';
  promise('streams text, then one reply that holds it', [words], async (model) => {
    const events = await eventsOf(model);
    const reply = events.pop();
    assert.equal(events.map((event) => (event.type === 'text_delta' ? event.text : '')).join(''), words);
    assert.ok(reply?.type === 'reply' && !events.some(({ type }) => type === 'reply'));
    assert.deepEqual([reply.content, reply.finish], [[{ type: 'text', text: words }], 'stop']);
    assert.match(model.name, /^[^/]+\/./);
  });

  promise('keeps thinking apart from text', [{ thinking: 'Let me see.', text: 'Yes.' }], async (model) => {
    const events = await eventsOf(model);
    assert.equal(events.map((event) => (event.type === 'thinking_delta' ? event.text : '')).join(''), 'Let me see.');
    const blocks = events.flatMap((event) => (event.type === 'reply' ? event.content : []));
    assert.deepEqual(
      blocks.map((block) => [block.type, 'text' in block && block.text]),
      [
        ['thinking', 'Let me see.'],
        ['text', 'Yes.'],
      ],
    );
  });

  const calls = [
    { id: 'a', name: 'look', input: { at: 'sky 🌍' } },
    { id: 'b', name: 'look', input: {} },
    { id: 'c', name: 'other', input: { deep: [1, { x: null }] } },
  ];
  promise('announces calls, and gives them whole and in order', [{ calls }], async (model) => {
    const events = await eventsOf(model);
    assert.ok(events.some((event) => event.type === 'call_delta' && event.name === 'look'));
    const given = events.flatMap((event) => (event.type === 'reply' ? callsOf(event) : []));
    assert.deepEqual(
      given.map(({ id, name, input }) => ({ id, name, input })),
      calls,
    );
    assert.ok(given.every(({ cut, malformed }) => !cut && malformed === undefined));
  });

  const broken = ['{"at": "sky"', '["sky"]', 'null'];
  promise('never repairs arguments', [{ calls: broken.map((input) => ({ name: 'look', input })) }], async (model) => {
    assert.deepEqual(
      callsOf(await replyOf(model)).map(({ input, malformed }) => [input, malformed]),
      broken.map((text) => [{}, text]),
    );
  });

  const limited: ScriptedReply = { calls: calls.slice(0, 2), finish: 'length' };
  promise('marks the call in which the output limit fell', [limited], async (model) => {
    const reply = await replyOf(model);
    assert.deepEqual([reply.finish, ...callsOf(reply).map(({ cut }) => cut)], ['length', undefined, true]);
  });

  const usage = { input: 11, cacheRead: 200, cacheWrite: 30, output: 4 };
  promise('reports usage in counts that do not overlap', [{ text: 'Yes.', usage }], async (model) => {
    assert.deepEqual((await replyOf(model)).usage, usage);
    const cost = model.cost(usage);
    assert.ok(cost === null || (Number.isFinite(cost) && cost >= 0));
  });

  promise('takes its own reply back, with results', [{ thinking: 'Hm.', calls }, 'Blue.'], async (model) => {
    const messages: Message[] = [user('Look.')];
    const reply = await replyOf(model, messages);
    const results = callsOf(reply).map(({ id }, at) => ({ callId: id, content: user('Seen.').content, isError: !at }));
    messages.push(said(model, reply), { ...user('Go on.'), results });
    const before = structuredClone(messages);
    assert.equal(textOf((await replyOf(model, messages)).content), 'Blue.');
    assert.deepEqual(messages, before);
  });

  promise("takes another provider's turn, and neighbouring user messages", ['Yes.'], async (model) => {
    const thinking = { type: 'thinking', text: 'Hm.', replay: { signature: 'foreign' } } as const;
    const foreign: Message = {
      role: 'assistant',
      model: 'other/model',
      content: [thinking, { type: 'text', text: 'Hi.' }],
    };
    assert.equal(textOf((await replyOf(model, [user('A'), foreign, user('B'), user('C')])).content), 'Yes.');
  });

  for (const kind of ['transient', 'overflow', 'stale_reasoning', 'refused', 'final'] satisfies FailureKind[]) {
    const retryAfterMs = kind === 'transient' ? 2000 : undefined;
    const script = [new ModelError(kind, 'No.', { retryAfterMs }), 'Yes.'];
    promise(`throws a failure of kind ${kind} without retrying, and works afterwards`, script, async (model, asked) => {
      await assert.rejects(eventsOf(model), { name: 'ModelError', kind, retryAfterMs });
      assert.equal(asked(), 1);
      assert.equal(textOf((await replyOf(model)).content), 'Yes.');
    });
  }

  const reason = new Error('Interrupted.');
  const isReason = (error: unknown): boolean => error === reason;
  promise('asks nothing when it is aborted already', [], async (model, asked) => {
    await assert.rejects(Array.fromAsync(model.stream(requestOf(), AbortSignal.abort(reason))), isReason);
    assert.equal(asked(), 0);
  });

  let waiting: AbortController | undefined;
  const hang = (): Promise<never> => {
    waiting?.abort(reason);
    return NEVER;
  };
  promise("throws the signal's reason while it waits", [hang], async (model) => {
    waiting = new AbortController();
    await assert.rejects(Array.fromAsync(model.stream(requestOf(), waiting.signal)), isReason);
  });

  promise('yields nothing more once it is aborted', [{ text: 'One two.', calls }], async (model) => {
    const abort = new AbortController();
    const events = model.stream(requestOf(), abort.signal)[Symbol.asyncIterator]();
    await events.next();
    abort.abort(reason);
    await assert.rejects(events.next(), isReason);
  });

  promise('keeps concurrent calls apart', ['one', 'two', 'three'], async (model) => {
    const replies = await Promise.all(['A', 'B', 'C'].map((text) => replyOf(model, [user(text)])));
    assert.deepEqual(replies.map(({ content }) => textOf(content)).sort(), ['one', 'three', 'two']);
  });

  return cases;
}
