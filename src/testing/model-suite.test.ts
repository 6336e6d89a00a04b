import { describe, expect, test } from 'vitest';
import type { Model } from '../models/model.ts';
import { resolveModel } from '../models/resolve.ts';
import { fakeProvider } from './fake-provider.ts';
import { modelSuite, type OpenModel } from './model-suite.ts';
import { scriptedModel } from './scripted-model.ts';

function onTheFake(name: string): OpenModel {
  return async (next) => {
    const fake = await fakeProvider(next);
    return { model: resolveModel(name, fake.env), close: fake.close };
  };
}

describe.each<[string, OpenModel]>([
  ['the scripted model', async (next) => ({ model: scriptedModel(next) })],
  ['Messages', onTheFake('anthropic/claude-sonnet-5-6')],
  ['Chat Completions', onTheFake('openai/gpt-6-sol')],
])('%s', (_, open) => {
  test.each(modelSuite(open))('$name', ({ run }) => expect(run()).resolves.toBeUndefined());
});

test('the suite fails a model that repairs arguments', async () => {
  const open: OpenModel = async (next) => {
    const inner = scriptedModel(next);
    const model: Model = {
      ...inner,
      async *stream(request, signal) {
        for await (const event of inner.stream(request, signal)) {
          if (event.type === 'reply') for (const block of event.content) Reflect.deleteProperty(block, 'malformed');
          yield event;
        }
      },
    };
    return { model };
  };
  const failed: string[] = [];
  for (const { name, run } of modelSuite(open)) await run().catch(() => failed.push(name));
  expect(failed).toEqual(['never repairs arguments']);
});
