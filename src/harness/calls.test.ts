import { expect, test } from 'vitest';
import { eventsOf, resultsIn, testAgent } from '../../test/support.ts';
import { memoryStore } from '../index.ts';
import { scriptedModel } from '../testing/scripted-model.ts';

const usage = { input: 0, cacheRead: 0, cacheWrite: 0, output: 0 };
const reply = (...content) => ({ type: 'reply', model: 'scripted/model', finish: 'stop', usage, cost: 0, content });
const asks = (...names) => reply(...names.map((name) => ({ type: 'call', id: name, name, input: {} })));
const began = (name) => ({ type: 'tool_call', callId: name, name, input: {} });
const ended = (name) => ({
  type: 'tool_result',
  callId: name,
  name,
  status: 'ok',
  content: [{ type: 'text', text: 'before' }],
});

/** Continues a log that ends, as a dead process leaves one, with these events. */
async function resume(events, prompt) {
  const store = memoryStore();
  const writer = await store.claim('id');
  await writer.append([
    { type: 'session_start', format: 1, version: '0', workspace: null },
    { type: 'input', text: 'Go.' },
    { type: 'turn_start', model: 'scripted/model', limits: {} },
    { type: 'step_start' },
    ...events,
  ]);
  await writer.release();
  const ran = [];
  const tools = Object.entries({ pay: {}, mail: {}, look: { readOnly: true }, put: { repeatable: true } }).map(
    ([name, traits]) => ({
      name,
      description: '',
      input: {},
      ...traits,
      run: () => (ran.push(name), 'now'),
    }),
  );
  const model = scriptedModel(['Done.']);
  const session = await testAgent({ model, store, tools }).session('id');
  const { text } = await session.run(prompt);
  const statuses = (await eventsOf(session, 'tool_result')).map(({ status }) => status);
  return {
    ran,
    text,
    statuses,
    told: resultsIn(model.requests[0]),
    asked: model.requests.length,
    warnings: await eventsOf(session, 'warning'),
  };
}

test('calls that never began run, and finished ones do not run again', async () => {
  expect(await resume([asks('pay', 'mail'), began('pay'), ended('pay')])).toMatchObject({
    ran: ['mail'],
    told: ['before', 'now'],
    warnings: [{ text: expect.stringContaining('stopped in the middle') }],
  });
});

test('a call that began is not run again, nor are those that may depend on it', async () => {
  expect(await resume([asks('pay', 'mail'), began('pay')])).toMatchObject({
    ran: [],
    statuses: ['unknown', 'skipped'],
    told: [expect.stringContaining('outcome is unknown'), expect.stringContaining('nothing ran')],
  });
});

test('that holds after a second crash during the recovery', async () => {
  expect(await resume([asks('pay', 'mail'), began('pay'), { ...ended('pay'), status: 'unknown' }])).toMatchObject({
    ran: [],
  });
});

test.each(['look', 'put'])('a tool that is safe to repeat is run again: %s', async (name) => {
  expect(await resume([asks(name, 'mail'), began(name)])).toMatchObject({ ran: [name, 'mail'], told: ['now', 'now'] });
});

test('new input comes before any call that is left', async () => {
  expect(await resume([asks('pay')], 'Do not pay.')).toMatchObject({ ran: [], statuses: ['skipped'] });
});

test('a lost model call is made again, and a logged answer is not', async () => {
  expect(await resume([])).toMatchObject({ asked: 1, text: 'Done.' });
  expect(await resume([reply({ type: 'text', text: 'Earlier.' })])).toMatchObject({ asked: 0, text: 'Earlier.' });
});
