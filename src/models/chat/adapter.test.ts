import * as fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import type { JsonObject, Message } from '../../protocol/messages.ts';
import { fakeProvider, type FakeReply, type Quirk } from '../../testing/fake-provider.ts';
import { ask, callsOf, failureOf, requestOf, resultsFor, said, user } from '../../testing/fake/drive.ts';
import { targetOf, type ModelOptions } from '../remote.ts';
import { Calls, type CallFragment } from './calls.ts';
import { chatModel, OPENAI } from './model.ts';
import { encoder } from './request.ts';

const CALLS = [{ at: 'a' }, { at: 'a' }, {}, { at: '}' }].map((input) => ({ name: 'look', input }));

async function open(script: FakeReply[], options?: Partial<ModelOptions>) {
  const fake = await fakeProvider(script);
  onTestFinished(fake.close);
  const sent = (index: number) => fake.requests[index]!.body as any;
  return { fake, sent, model: chatModel({ id: 'local', env: fake.env, ...options }) };
}

function stream(deltas: JsonObject[], finish_reason = 'stop', usage?: JsonObject) {
  return { events: [...deltas.map((delta) => ({ choices: [{ delta }] })), { choices: [{ finish_reason }], usage }] };
}

describe('calls', () => {
  test.each([
    'no-index',
    'zero-index',
    'no-index no-ids',
    'zero-index no-ids object-arguments',
    'object-arguments stop-after-calls',
  ])('are kept apart by a server with %s', async (names) => {
    const quirks = names.split(' ') as Quirk[];
    const { model } = await open([{ calls: CALLS, quirks }]);
    const reply = await ask(model);
    expect(callsOf(reply).map(({ name, input, malformed }) => ({ name, input, malformed }))).toEqual(CALLS);
    expect(reply.finish).toBe('stop');
  });

  function assemble(fragments: CallFragment[]) {
    const calls = new Calls();
    for (const fragment of fragments) calls.add(fragment);
    return calls.blocks(false).map(({ name, input, malformed }) => ({ name, input, malformed }));
  }

  test('come out whole under any mix of index, id and name habits', async () => {
    const call = fc.record({
      name: fc.constantFrom('a', 'b'),
      input: fc.dictionary(fc.constantFrom('x', 'y'), fc.oneof(fc.constant({}), fc.string())),
    });
    const habits = fc.record({
      index: fc.constantFrom('right', 'zero', 'none'),
      id: fc.constantFrom('unique', 'same', 'none'),
      repeats: fc.boolean(),
      size: fc.integer({ min: 1, max: 30 }),
    });
    const property = fc.property(fc.array(call, { maxLength: 4 }), habits, (calls, habit) => {
      const fragments = calls.flatMap(({ name, input }, position) => {
        const index = { right: position, zero: 0, none: undefined }[habit.index];
        const id = { unique: `id${position}`, same: 'id', none: undefined }[habit.id];
        const pieces = ['', ...JSON.stringify(input).match(new RegExp(`.{1,${habit.size}}`, 'g'))!];
        return pieces.map((piece, at) =>
          at === 0 || habit.repeats
            ? { index, id, function: { name, arguments: piece } }
            : { index, id: null, function: { name: '', arguments: piece } },
        );
      });
      expect(assemble(fragments)).toEqual(calls);
    });
    await fc.assert(property, { seed: 1, numRuns: 1000 });
  });

  test('may interleave, have no arguments, or end with an echo', () => {
    const piece = (index: number, id: string, name: string, text: string) => ({
      index,
      id,
      function: { name, arguments: text },
    });
    const [a, b] = [
      { name: 'a', input: { x: 1 } },
      { name: 'b', input: { y: 2 } },
    ];
    for (const second of [0, 1]) {
      const starts = [piece(0, '1', 'a', '{"x"'), piece(second, '2', 'b', '{"y"')];
      expect(assemble([...starts, piece(0, '1', '', ':1}'), piece(second, '2', '', ':2}')])).toEqual([a, b]);
    }
    expect(assemble([piece(0, '1', 'a', '{"x":1}'), piece(0, '1', 'a', '')])).toEqual([a]);
    expect(assemble([piece(0, '1', 'a', ''), piece(0, '2', 'a', '')])).toHaveLength(2);
  });
});

describe('replay', () => {
  test.each<[string, Quirk[]]>([
    ['reasoning_content', []],
    ['reasoning', ['reasoning-field']],
  ])('reasoning goes back as %s, and to no other model', async (field, quirks) => {
    const { model, fake, sent } = await open([{ thinking: 'Hm.', text: 'Yes.', quirks }, 'b', 'c']);
    const request = requestOf([user('Hi.'), said(model, await ask(model)), user('More.')]);
    await ask(model, request);
    await ask(chatModel({ id: 'other', env: fake.env }), request);
    expect(sent(1).messages[2]).toEqual({ role: 'assistant', content: 'Yes.', [field]: 'Hm.' });
    expect(sent(2).messages[2]).toEqual({ role: 'assistant', content: 'Yes.' });
  });

  test("reasoning details are merged, and a call's unknown fields are kept", async () => {
    const text = { type: 'reasoning.text', index: 0 };
    const encrypted = { type: 'reasoning.encrypted', index: 1, data: 'x' };
    const call = {
      id: 'a',
      type: 'function',
      function: { name: 'look', arguments: '{}' },
      extra_content: { sig: 's' },
    };
    const deltas = [
      { reasoning_details: [{ ...text, text: 'H', signature: '' }] },
      { reasoning_details: [{ ...text, text: 'm' }, { ...text, signature: 'sig' }, encrypted] },
      { tool_calls: [{ index: 0, ...call }] },
    ];
    const { model, sent } = await open([stream(deltas, 'tool_calls'), 'Done.']);
    const reply = await ask(model);
    await ask(model, requestOf([user('Hi.'), said(model, reply), resultsFor(reply)]));
    expect(sent(1).messages[2]).toEqual({
      role: 'assistant',
      content: null,
      reasoning_details: [{ ...text, text: 'Hm', signature: 'sig' }, encrypted],
      tool_calls: [call],
    });
  });

  test("a tool's image follows all the results", async () => {
    const { model, sent } = await open([{ calls: CALLS.slice(1) }, 'Done.']);
    const reply = await ask(model);
    const answers = resultsFor(reply);
    answers.results[0]!.content = [{ type: 'image', mediaType: 'image/png', data: 'AAAA' }];
    await ask(model, requestOf([user('Hi.'), said(model, reply), answers]));
    const tail = sent(1).messages.slice(3);
    expect(tail.map((it: any) => it.tool_call_id ?? it.role)).toEqual([...callsOf(reply).map(({ id }) => id), 'user']);
    expect(tail[3].content[1]).toEqual({ type: 'image_url', image_url: { url: 'data:image/png;base64,AAAA' } });
  });

  test('a filler parts neighbouring user messages without changing what came before', async () => {
    const { model, fake } = await open([{ status: 500 }, 'Yes.']);
    const first = user('One.');
    await failureOf(model, requestOf([first]));
    await ask(model, requestOf([first, user('Two.')]));
    expect(fake.requests[1]!.messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'user']);
    expect(fake.requests[1]!.raw.startsWith(fake.requests[0]!.raw.slice(0, -2))).toBe(true);
  });
});

describe('requests', () => {
  const encode = (options: ModelOptions, messages?: Message[]) => {
    const { body } = encoder(targetOf(OPENAI, { ...options, apiKey: 'key', env: {} }))(requestOf(messages));
    return JSON.parse(Buffer.concat(body).toString());
  };

  test('a compatible server gets only the common fields', () => {
    const body = encode({ id: 'local', baseURL: 'http://127.0.0.1:1', maxOutputTokens: 9 });
    expect(Object.keys(body)).toEqual(['model', 'stream', 'stream_options', 'max_tokens', 'tools', 'messages']);
  });

  test('OpenAI gets its own limit field, no reasoning with tools, and one cache key for a conversation', () => {
    const options = { id: 'gpt-6-sol', maxOutputTokens: 9 };
    expect(encode(options)).toMatchObject({ max_completion_tokens: 9, reasoning_effort: 'none' });
    const keys = [[user('A')], [user('A'), user('B')], [user('B')]].map((it) => encode(options, it).prompt_cache_key);
    expect([keys[0] === keys[1], keys[0] === keys[2]]).toEqual([true, false]);
  });

  test('a server that demands reasoning gets an empty one where there was none', () => {
    const { messages } = encode({ id: 'x', baseURL: 'https://api.deepseek.com' }, [user('A'), user('B')]);
    expect(messages[2].reasoning_content).toBe('');
  });

  test('a model that cannot use tools here names one that can', async () => {
    const { model } = await open([], { id: 'gpt-6.3-astra' });
    expect((await failureOf(model)).message).toContain('openai/gpt-6-sol');
  });
});

describe('endings', () => {
  test.each([
    ['content_filter', 'refused'],
    ['model_context_window_exceeded', 'overflow'],
    ['error', 'transient'],
    ['network_error', 'transient'],
    ['insufficient_system_resource', 'transient'],
    ['tool_calls', 'transient'],
  ])('text that ends with %s is a failure of kind %s', async (stopReason, kind) => {
    const { model } = await open([{ text: 'Hal', stopReason }]);
    expect((await failureOf(model)).kind).toBe(kind);
  });

  test('a refusal shows its words, and an end marker alone is no ending', async () => {
    const { model } = await open([
      stream([{ refusal: 'Not ' }, { refusal: 'this' }]),
      { events: ['data: [DONE]\n\n'] },
    ]);
    expect(await failureOf(model)).toMatchObject({ kind: 'refused', message: expect.stringContaining('Not this') });
    expect((await failureOf(model)).kind).toBe('transient');
  });

  test('a limit that was the window is an overflow', async () => {
    const long = (output: number) => ({ text: 'a', finish: 'length', usage: { input: 90, output } }) as const;
    const { model } = await open([long(9), long(10)], { contextWindow: 100 });
    expect([(await ask(model)).finish, (await failureOf(model)).kind]).toEqual(['length', 'overflow']);
  });

  test.each(['linger', 'reset'] as const)(
    'after the finish reason, a %s in place of the rest is no failure',
    async (fault) => {
      const { model } = await open([{ ...stream([{ content: 'Yes.' }]), fault }]);
      expect(await ask(model)).toMatchObject({ content: [{ text: 'Yes.' }], usage: undefined });
    },
  );

  test('usage is found wherever a server puts it', async () => {
    const usage = { input: 3, cacheRead: 7, cacheWrite: 0, output: 2 };
    const counts = { prompt_tokens: 10, completion_tokens: 2 };
    const script = [
      { text: 'a', usage, quirks: ['usage-in-choice', 'no-done'] },
      stream([], 'stop', { ...counts, prompt_cache_hit_tokens: 7 }),
      stream([], 'stop', { ...counts, cached_tokens: 7, prompt_tokens_details: null }),
    ] satisfies FakeReply[];
    const { model } = await open(script);
    for (const _ of script) expect((await ask(model)).usage).toEqual(usage);
  });
});
