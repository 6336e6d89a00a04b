import { expect, test } from 'vitest';
import { ask, failureOf, requestOf, user } from './fake/drive.ts';
import { scriptedModel } from './scripted-model.ts';

test('a list that has run out is a final error', async () => {
  const model = scriptedModel(['Yes.']);
  await ask(model);
  expect(await failureOf(model)).toMatchObject({ kind: 'final', message: expect.stringContaining('call 2') });
});

test('a request is kept as it was when it was made', async () => {
  const model = scriptedModel((request, index) => `${request.messages.length} ${index}`);
  const messages = [user('One.')];
  expect((await ask(model, requestOf(messages))).content).toEqual([{ type: 'text', text: '1 0' }]);
  messages.push(user('Two.'));
  expect(model.requests[0]!.messages).toHaveLength(1);
});

test('it is free unless it has a price', () => {
  const usage = { input: 1e6, cacheRead: 0, cacheWrite: 0, output: 1e6 };
  expect([{}, { price: { input: 1, output: 2 } }].map((it) => scriptedModel([], it).cost(usage))).toEqual([0, 3]);
});
