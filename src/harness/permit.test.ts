import { expect, test } from 'vitest';
import { call, eventsOf, newPlace, resultsIn, testAgent, wordsIn } from '../../test/support.ts';
import { ask } from '../index.ts';
import { scriptedModel } from '../testing/scripted-model.ts';

const calls = (...names) => ({ calls: names.map((name) => ({ name, input: { sum: 5 } })) });

/** Each `open` is a new agent on one log, as a new process would be. Calls of `pay` ask. */
function setUp(script) {
  const [place, model, ran] = [newPlace(), scriptedModel(script), []];
  const tools = ['pay', 'note'].map((name) => ({
    name,
    description: '',
    input: {},
    run: (input) => ran.push([name, input.sum]),
  }));
  const judge = ({ tool }) => (tool.name === 'pay' ? { decision: 'ask', reason: 'It is money.' } : undefined);
  let id;
  async function open(hooks = {}, options = {}) {
    const extensions = [{ judge }, hooks].map((each) => ({ name: 'mine', attach: () => each }));
    const session = await testAgent({ model, tools, extensions, ...options }, place).session(id);
    id = session.id;
    return session;
  }
  return { model, ran, open };
}

test('a call that asks ends the turn as waiting; a later approval runs it, and then the rest', async () => {
  const { model, ran, open } = setUp([calls('note', 'pay', 'note'), 'Paid.']);
  const first = await open();
  expect(await first.run('Go.')).toMatchObject({
    stopReason: 'waiting',
    waiting: [{ title: 'pay {"sum":5}', reason: 'It is money.' }],
  });
  expect(await first.run()).toMatchObject({ stopReason: 'waiting' });
  expect(ran).toEqual([['note', 5]]);

  const later = await open();
  expect(await later.waiting()).toHaveLength(1);
  expect(await later.approve({ by: 'the clerk' }).result).toMatchObject({ stopReason: 'done', text: 'Paid.' });
  expect([ran.length, model.requests.length, await later.waiting()]).toEqual([3, 2, []]);
  expect(await eventsOf(later, 'approval')).toMatchObject([{ approved: true, by: 'the clerk' }]);
  await expect(later.approve().result).rejects.toThrow('Nothing waits');
});

test('a denial tells the model why, and holds even if the call would no longer ask', async () => {
  const { model, ran, open } = setUp([calls('pay'), 'Understood.']);
  await (await open()).run('Go.');
  await (await open({}, { extensions: [] })).deny({ reason: 'Too much.' }).result;
  expect([ran, resultsIn(model.requests[1])]).toEqual([[], [expect.stringContaining('Reason: Too much.')]]);
});

test('an approval is for one call only', async () => {
  const { ran, open } = setUp([calls('pay', 'pay')]);
  const session = await open();
  await session.run('Go.');
  expect(await session.approve().result).toMatchObject({ stopReason: 'waiting' });
  expect(ran).toHaveLength(1);
});

test('what runs is what was shown: other arguments ask again, a changed file refuses, and a deny still wins', async () => {
  const files = (hash) => ({ preview: () => ({ files: { 'pay.sh': hash } }) });
  for (const [hooks, outcome] of [
    [{ ...files('old'), beforeTool: () => ({ input: { sum: 500 } }) }, 'pay {"sum":500}'],
    [files('new'), 'pay.sh changed after the user was asked'],
    [{ judge: () => ({ decision: 'deny', reason: 'Frozen.' }) }, 'Frozen.'],
  ]) {
    const { model, ran, open } = setUp([calls('pay'), 'Not paid.']);
    await (await open(files('old'))).run('Go.');
    const { waiting } = await (await open(hooks)).approve().result;
    expect([ran, waiting?.[0].title ?? resultsIn(model.requests[1])[0]]).toEqual([
      [],
      expect.stringContaining(outcome),
    ]);
  }
});

test('an allow beats only an ask by default', async () => {
  const { ran, open } = setUp([calls('note', 'pay')]);
  const hooks = [{ decision: 'allow' }, { decision: 'ask', reason: '', byDefault: true }].map((verdict) => ({
    judge: () => verdict,
  }));
  const asks = { judge: ({ tool }) => tool.name === 'pay' && { decision: 'ask', reason: '' } };
  const session = await open(
    {},
    { extensions: [asks, ...hooks].map((each) => ({ name: 'mine', attach: () => each })) },
  );
  expect(await session.run('Go.')).toMatchObject({ stopReason: 'waiting' });
  expect(ran).toEqual([['note', 5]]);
});

test('a new prompt withdraws the question, and the call never runs', async () => {
  const { model, ran, open } = setUp([calls('pay'), 'Fine.']);
  const session = await open();
  await session.run('Go.');
  expect(await session.run('Do not pay.')).toMatchObject({ stopReason: 'done' });
  expect([ran, await session.waiting(), wordsIn(model.requests[1])]).toEqual([[], [], 'Do not pay.']);
});

test('onApproval answers at once, dontAsk refuses, and an interrupt ends the wait', async () => {
  for (const [options, stopReason, runs] of [
    [{ onApproval: () => ({ approved: true }) }, 'done', 1],
    [{ onApproval: () => ({ approved: 'no' }) }, 'done', 0],
    [{ onApproval: () => undefined }, 'waiting', 0],
    [{ onApproval: () => ({ approved: true }), mode: 'dontAsk' }, 'done', 0],
    [{ onApproval: (_, turn) => (turn.stop({ stopReason: 'interrupted' }), new Promise(() => {})) }, 'interrupted', 0],
  ]) {
    const { ran, open } = setUp([calls('pay'), 'Over.']);
    expect([(await (await open({}, options)).run('Go.')).stopReason, ran.length]).toEqual([stopReason, runs]);
  }
});

test.each([
  ['now', 'waiting', 1],
  ['at_stop', 'waiting', 2],
  ['never', 'done', 2],
])("an extension's own question that waits %s", async (waits, stopReason, steps) => {
  const { open } = setUp([call('note'), 'Done.']);
  const afterTool = async (_call, _outcome, turn) =>
    void (await ask(turn, { kind: 'mine', title: 'T', reason: 'R', waits }));
  expect(await (await open({ afterTool })).run('Go.')).toMatchObject({ stopReason, usage: { steps } });
});

test('hooks see a session start and each prompt, and a refused prompt is never logged', async () => {
  const { model, open } = setUp(() => 'Yes.');
  const note = (text) => [{ type: 'note', source: 'mine', text }];
  const hooks = {
    onStart: (source) => note(source),
    onPrompt: (text) => (text === 'Bad.' ? { refuse: 'Not that.' } : note('seen')),
  };
  const session = await open(hooks);
  await session.run('One.');
  await expect(session.run('Bad.')).rejects.toMatchObject({ code: 'prompt_refused', message: 'Not that.' });
  await (await open(hooks)).run('Two.');
  expect(model.requests.map((request) => wordsIn(request).replace(/<.?hames>/g, ''))).toEqual([
    'startup\nseen\nOne.',
    'resume\nseen\nTwo.',
  ]);
});
