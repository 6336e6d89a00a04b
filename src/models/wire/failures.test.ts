import { expect, test } from 'vitest';
import { OPENAI } from '../chat/model.ts';
import { targetOf } from '../remote.ts';
import { urlOf } from './exchange.ts';
import { complaintError } from './failures.ts';

const target = targetOf(OPENAI, { id: 'x', baseURL: 'http://127.0.0.1:1/v1', apiKey: 'a-long-secret-key' });
const judge = (status: number | undefined, error: unknown, headers = {}) =>
  complaintError({ status, headers, body: JSON.stringify({ error }) }, target);

test.each<[string, number | undefined, object]>([
  ...[408, 409, 429, 500, 503, 529].map((status): [string, number, object] => ['transient', status, {}]),
  ...[400, 401, 402, 403, 404, 422].map((status): [string, number, object] => ['final', status, {}]),
  ['final', 429, { type: 'rate_limit_error', details: { error_code: 'enforced_spend_limit_reached' } }],
  ['final', 429, { type: 'insufficient_quota', code: 'credit_balance_exhausted' }],
  ['final', 429, { code: '1308' }],
  ['transient', 429, { message: 'Too many tokens; the input is too long for this minute' }],
  ['overflow', 413, {}],
  ['overflow', 400, { message: 'prompt is too long: 9 tokens > 8 maximum' }],
  ['overflow', 400, { message: 'Input is too long for requested model' }],
  ['overflow', 400, { code: 'context_length_exceeded' }],
  ['overflow', 400, { message: 'Your input exceeds the context window' }],
  ['overflow', 400, { message: "This endpoint's maximum context length is 8" }],
  ['overflow', 400, { message: 'The input token count (9) exceeds the maximum' }],
  ['overflow', 500, { type: 'exceed_context_size_error' }],
  ['overflow', 400, { message: 'Prompt too long' }],
  ['overflow', 400, { message: 'Range of input length should be [1, 8]' }],
  ['overflow', undefined, { message: 'Your request exceeded model token limit' }],
  ['stale_reasoning', 400, { message: 'The block is bound to a different conversation' }],
  ['stale_reasoning', 400, { message: 'messages.1.content.0: Invalid `signature` in `thinking` block' }],
  ['refused', 400, { code: 'content_filter' }],
  ['transient', undefined, { code: 502 }],
  ['final', undefined, { code: 403 }],
])('%s: %s %j', (kind, status, error) => {
  expect(judge(status, error).kind).toBe(kind);
});

test("the server's word on retrying is obeyed", () => {
  expect(judge(400, {}, { 'x-should-retry': 'true' }).kind).toBe('transient');
  expect(judge(503, {}, { 'x-should-retry': 'false' }).kind).toBe('final');
});

test.each([
  ['{"error":"No model"}', 'No model.'],
  ['{"object":"error","message":"No model"}', 'No model.'],
  ['{"detail":"No model"}', 'No model.'],
  ['{"error":{"message":"Upstream failed","metadata":{"raw":"No model"}}}', 'Upstream failed (No model).'],
  ['Bad\n  gateway', 'Bad gateway.'],
  ['', 'no reason was given.'],
])('the reason in %j is shown', (body, reason) => {
  expect(complaintError({ status: 400, body }, target).message).toBe(`127.0.0.1:1 answered 400: ${reason}`);
});

test('a long reason is cut, and never through the key', () => {
  const { message } = judge(400, { message: `${'x'.repeat(990)}a-long-secret-key${'y'.repeat(9000)}` });
  expect(message.length).toBeLessThan(1100);
  expect(message).not.toContain('a-long');
});

test.each([
  ['http://h', '/v1/messages', 'http://h/v1/messages'],
  ['http://h/v1/', '/v1/messages', 'http://h/v1/messages'],
  ['http://h/anthropic', '/v1/messages', 'http://h/anthropic/v1/messages'],
  ['http://h/v1/chat/completions', '/chat/completions', 'http://h/v1/chat/completions'],
  ['http://h/apps/chat', '/chat/completions', 'http://h/apps/chat/chat/completions'],
  ['http://h/v1?api-version=1', '/chat/completions', 'http://h/v1/chat/completions?api-version=1'],
])('the base URL %s and %s give %s', (base, path, url) => {
  expect(urlOf(new URL(base), path).href).toBe(url);
});
