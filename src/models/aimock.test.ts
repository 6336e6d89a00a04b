import { LLMock } from '@copilotkit/aimock';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { textOf } from '../protocol/text.ts';
import { ask, callsOf, failureOf, requestOf, resultsFor, said, user } from '../testing/fake/drive.ts';
import { resolveModel } from './resolve.ts';

const mock = new LLMock({ port: 0, host: '127.0.0.1', chunkSize: 3 });
const toolCalls = ['sky', 'sea'].map((at) => ({ name: 'look', arguments: JSON.stringify({ at }) }));

beforeAll(async () => {
  mock.on({ toolResultContains: 'Seen.' }, { content: 'Both are blue.' });
  mock.onMessage('Look', { reasoning: 'Two things.', content: 'I look.', toolCalls });
  mock.onMessage('Wait', { status: 429, retryAfter: 2, error: { message: 'Slow down', type: 'rate_limit_error' } });
  mock.onMessage('Break', { toolCalls }, { truncateAfterChunks: 4, latency: 2 });
  mock.onMessage('Ramble', { content: 'And so on', finishReason: 'length' });
  await mock.start();
});
afterAll(() => mock.stop());

describe.each(['anthropic/claude-sonnet-5-6', 'openai/some-reasoner'])('%s on aimock', (name) => {
  const open = () => resolveModel(name, { ANTHROPIC_BASE_URL: mock.url, OPENAI_BASE_URL: `${mock.url}/v1` });

  test('thinks, calls, and answers from the results', async () => {
    const model = open();
    const reply = await ask(model, requestOf([user('Look')]));
    expect(reply.content.slice(0, 2)).toMatchObject([{ type: 'thinking', text: 'Two things.' }, { text: 'I look.' }]);
    expect(callsOf(reply).map(({ input }) => input)).toEqual([{ at: 'sky' }, { at: 'sea' }]);
    const answer = await ask(model, requestOf([user('Look'), said(model, reply), resultsFor(reply)]));
    expect(textOf(answer.content)).toBe('Both are blue.');
  });

  test('reports a rate limit, a broken stream and the output limit', async () => {
    const model = open();
    expect(await failureOf(model, requestOf([user('Wait')]))).toMatchObject({ kind: 'transient', retryAfterMs: 2000 });
    expect((await failureOf(model, requestOf([user('Break')]))).kind).toBe('transient');
    expect((await ask(model, requestOf([user('Ramble')]))).finish).toBe('length');
  });
});
