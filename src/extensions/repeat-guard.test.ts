import { expect, test } from 'vitest';
import { call, testAgent, wordsIn } from '../../test/support.ts';
import { toolOutput } from '../index.ts';
import { scriptedModel } from '../testing/scripted-model.ts';

async function run(script, answer, options = {}) {
  const model = scriptedModel(script);
  const tools = [{ name: 'poke', description: '', input: { type: 'object' }, run: answer }];
  const result = await testAgent({ model, tools, limits: { steps: 20 }, ...options }).run('Go.');
  return {
    ...result,
    warnedAfter: model.requests.flatMap((request, index) => (wordsIn(request).includes('repeated') ? [index] : [])),
  };
}

test('warns at the third identical call and stops at the sixth', async () => {
  expect(
    await run(
      () => call('poke'),
      () => 'same',
    ),
  ).toMatchObject({ stopReason: 'limit', limit: 'repeats', usage: { steps: 6 }, warnedAfter: [3] });
});

test('sees a cycle of calls too', async () => {
  const result = await run(
    (_, index) => call('poke', { side: index % 2 }),
    () => 'same',
  );
  expect(result).toMatchObject({ limit: 'repeats', usage: { steps: 12 }, warnedAfter: [6] });
});

test('lets changing results and waiting go on, and can be switched off', async () => {
  let count = 0;
  for (const [answer, options] of [
    [() => count++],
    [() => toolOutput({ content: 'running', data: { waited: true } })],
    [() => 'same', { disable: ['repeat-guard'] }],
  ]) {
    expect(await run(() => call('poke'), answer, options)).toMatchObject({ limit: 'steps', warnedAfter: [] });
  }
});
