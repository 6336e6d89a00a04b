import { expect, test } from 'vitest';
import { z } from 'zod';
import { call, eventsOf, newPlace, resultsIn, testAgent, wordsIn } from '../../test/support.ts';
import { ModelError } from '../index.ts';
import { scriptedModel } from '../testing/scripted-model.ts';

test('ends the turn only on a value that fits, and returns it as the schema makes it', async () => {
  const model = scriptedModel([
    'It is 3.',
    call('final_output', { day: 'soon' }),
    call('final_output', { day: '2026-01-31' }),
  ]);
  const output = z.object({ day: z.iso.date().transform((text) => new Date(text)) });
  const result = await testAgent({ model, limits: { steps: 3 } }).run('When?', { output });
  expect(result).toMatchObject({ stopReason: 'output', output: { day: new Date('2026-01-31') } });
  expect(wordsIn(model.requests[1])).toContain('calling final_output');
  expect(resultsIn(model.requests[2])[0]).toContain('day: ');
});

test('takes a schema that is not an object, references included', async () => {
  const output = { type: 'array', items: { $ref: '#/$defs/n' }, $defs: { n: { type: 'integer' } } };
  const model = scriptedModel([call('final_output', { value: ['x'] }), call('final_output', { value: [1, 2] })]);
  expect(await testAgent({ model }).run('List.', { output })).toMatchObject({ output: [1, 2] });
  expect(model.requests[0].tools[0].inputSchema).toMatchObject({
    type: 'object',
    required: ['value'],
    $defs: output.$defs,
  });
});

test('fails, rather than succeeds, if the model never gives one', async () => {
  const result = await testAgent({ model: scriptedModel(() => 'No.') }).run('Go.', { output: { type: 'object' } });
  expect(result).toMatchObject({ stopReason: 'failed', usage: { steps: 3 } });
});

test('a continued turn keeps its schema, and a new request does not', async () => {
  const place = newPlace();
  const model = scriptedModel([new ModelError('final', 'Down.'), call('final_output', { value: 5 }), 'Plain.']);
  const { sessionId } = await testAgent({ model }, place).run('Count.', { output: { type: 'number' } });
  const session = await testAgent({ model }, place).session(sessionId);
  expect(await session.run()).toMatchObject({ stopReason: 'output', output: 5 });
  expect(await session.run('Thanks.')).toMatchObject({ stopReason: 'done', text: 'Plain.' });
});

test.each([
  { type: 'objekt' },
  { $ref: '#/$defs/gone' },
  { properties: { a: { pattern: '(' } } },
  { required: 'a' },
  { name: 'string' },
  { type: 'number', minimum: 'n/a' },
])('refuses the schema %j before any model call', async (output) => {
  await expect(testAgent({ model: scriptedModel([]) }).run('Go.', { output })).rejects.toMatchObject({
    code: 'invalid_option',
  });
});

test('a value given before a correction does not end the turn after it', async () => {
  const replies = [call('final_output', { value: 'USD' }), call('look'), call('final_output', { value: 'EUR' })];
  const model = scriptedModel(async (_, index) => {
    if (index === 0) {
      void session.run('Use EUR.');
      await expect.poll(() => eventsOf(session, 'input')).toHaveLength(2);
    }
    return replies[index];
  });
  const session = await testAgent({ model }).session();
  expect(await session.run('Pick.', { output: { type: 'string' } })).toMatchObject({ output: 'EUR' });
});

test('a schema given to a turn that ended in prose is still met', async () => {
  const session = await testAgent({ model: scriptedModel(['Five.', call('final_output', { value: 5 })]) }).session();
  await session.run('Count.');
  expect(await session.run(undefined, { output: { type: 'number' } })).toMatchObject({ output: 5 });
});
