import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { textOf } from '../../protocol/text.ts';
import { createAgent } from '../../runtime/agent.ts';
import { memoryStore } from '../../session/memory.ts';
import { scriptedModel } from '../../testing/scripted-model.ts';
import { Pace } from './pace.ts';
import { Tracker } from './tracker.ts';
import { Tree } from './tree.ts';

let folder, workspace, agents;
beforeEach(() => {
  folder = realpathSync(mkdtempSync(join(tmpdir(), 'hames-changes-')));
  workspace = join(folder, 'work');
  mkdirSync(workspace);
  agents = [];
});
afterEach(async () => {
  for (const agent of agents) await agent.close();
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
  rmSync(folder, { recursive: true, force: true });
});

const bash = (...commands) => ({ calls: commands.map((command) => ({ name: 'bash', input: { command } })) });

/** A reply may be a function, which runs while the model "thinks". */
function open(replies, options, id) {
  const model = scriptedModel((_, index) => (typeof replies[index] === 'function' ? replies[index]() : replies[index]));
  const agent = createAgent({ model, workspace, dataDir: join(folder, 'data'), disable: ['verification'], ...options });
  agents.push(agent);
  return agent.session(id);
}

const logged = async (session, type) =>
  (await Array.fromAsync(session.events())).filter((event) => event.type === type);

/** Each event with the number of its step, from 1. */
async function changesOf(session) {
  const steps = (await logged(session, 'step_start')).map(({ seq }) => seq);
  return (await logged(session, 'files_changed')).map(({ step, added, modified, removed, more }) => ({
    step: steps.indexOf(step) + 1,
    files: [
      ...added.map((path) => `+${path}`),
      ...modified.map((path) => `~${path}`),
      ...removed.map((path) => `-${path}`),
    ],
    more,
  }));
}

test('logs what each step changed, and nothing for one that changed nothing', async () => {
  writeFileSync(join(workspace, 'old'), '');
  const session = await open([
    bash('echo 1 >a', 'mkdir d; echo 1 >d/b'),
    bash('ls'),
    bash('echo 2 >a; rm old'),
    'Done.',
  ]);
  await session.run('Go.');
  expect(await changesOf(session)).toEqual([
    { step: 1, files: ['+a', '+d/b'] },
    { step: 3, files: ['~a', '-old'] },
  ]);
});

test('scans while the model thinks', async () => {
  const seen = () => expect.poll(() => changesOf(session)).toEqual([{ step: 1, files: ['+a'] }]);
  const session = await open([bash('touch a'), () => seen().then(() => 'Done.')]);
  expect((await session.run('Go.')).stopReason).toBe('done');
});

test("edits between turns, and before a turn's first write, are the user's", async () => {
  const scans = vi.spyOn(Tree.prototype, 'scan');
  const afterScan = (reply) => async () => {
    const before = scans.mock.calls.length;
    await expect.poll(() => scans.mock.settledResults[before]?.type).toBe('fulfilled');
    writeFileSync(join(workspace, reply.calls[0].name === 'glob' ? 'while-reading' : '../outside'), '');
    return reply;
  };
  const read = { calls: [{ name: 'glob', input: { pattern: '*' } }] };
  const session = await open([bash('touch a'), 'Done.', afterScan(read), afterScan(bash('touch b')), 'Done.']);
  await session.run('Go.');
  writeFileSync(join(workspace, 'a'), 'mine');
  await session.run('Again.');
  expect(await changesOf(session)).toEqual([
    { step: 1, files: ['+a'] },
    { step: 4, files: ['+b'] },
  ]);
});

test.each([
  ['a job', { command: 'until [ -e .git ]; do sleep 0.01; done; touch late; sleep 600', background: true }],
  ['a process left behind', { command: '(until [ -e .git ]; do sleep 0.01; done; touch late) &' }],
])('sees what %s writes after its call', async (_, input) => {
  const scans = vi.spyOn(Tree.prototype, 'scan');
  const finish = async () => {
    await expect.poll(() => scans.mock.settledResults[1]?.type).toBe('fulfilled');
    mkdirSync(join(workspace, '.git'));
    await expect.poll(() => existsSync(join(workspace, 'late'))).toBe(true);
    return 'Done.';
  };
  const session = await open([{ calls: [{ name: 'bash', input }] }, finish]);
  await session.run('Go.');
  expect(await changesOf(session)).toEqual([{ step: 1, files: ['+late'] }]);
});

test('caps the lists, and settles when a turn ends at a limit', async () => {
  const session = await open([bash('seq 250 | xargs touch')], { limits: { steps: 1 } });
  expect((await session.run('Go.')).stopReason).toBe('limit');
  const [{ files, more }] = await changesOf(session);
  expect([files.length, more]).toEqual([100, 150]);
});

test('is in time for the verification reminder', async () => {
  const session = await open([bash('touch a'), 'Done.', 'Checked.'], { disable: [] });
  expect((await session.run('Go.')).text).toBe('Checked.');
});

test('a turn that runs no tool does not wait for the baseline, and stops it', async () => {
  const scans = vi.spyOn(Tree.prototype, 'scan').mockImplementation(() => new Promise(() => {}));
  const session = await open([
    () =>
      expect
        .poll(() => scans.mock.calls.length)
        .toBe(1)
        .then(() => 'Hello.'),
  ]);
  expect((await session.run('Hi.')).text).toBe('Hello.');
  expect(scans.mock.calls[0][0].shouldStop()).toBe(true);
});

test('gives up in a home folder, with one warning', async () => {
  vi.stubEnv('HOME', workspace);
  const session = await open([bash('touch a'), 'Done.', bash('touch b'), 'Done.'], { sandbox: 'none' });
  await session.run('Go.');
  await session.run('Again.');
  expect(await changesOf(session)).toEqual([]);
  expect(await logged(session, 'warning')).toMatchObject([
    { source: 'changes', text: expect.stringContaining('home') },
  ]);
});

function tracked(maxEntries) {
  const [pace, events] = [new Pace(), []];
  const append = async (event) => (events.push(event), pace.fold(event));
  const tracker = new Tracker({ append }, workspace, { pace, walk: { repositories: [] }, maxEntries });
  async function step(seq, modelMs, name) {
    pace.fold({ type: 'step_start', seq, time: 0 });
    pace.fold({ type: 'reply', time: modelMs });
    await tracker.beforeWrite();
    pace.fold({ type: 'tool_call', name: 'write' });
    writeFileSync(join(workspace, name), '');
  }
  return { tracker, events, step };
}

test('where a scan is slower than the model, it waits until the model stops or slows down', async () => {
  execFileSync('bash', ['-c', 'seq 600 | xargs touch'], { cwd: workspace });
  const { tracker, events, step } = tracked();
  for (const [seq, modelMs] of [0, 0, 60_000, 0].entries()) await step(seq + 1, modelMs, `f${seq + 1}`);
  await tracker.settle();
  expect(events).toMatchObject([
    { step: 2, added: ['f1', 'f2'] },
    { step: 4, added: ['f3', 'f4'] },
  ]);
});

test('gives up on a tree that grows past the cap, with one warning', async () => {
  const { tracker, events, step } = tracked(1);
  for (const seq of [1, 2, 3, 4]) await step(seq, 0, `f${seq}`);
  await tracker.endTurn();
  expect(events).toMatchObject([{ added: ['f1'] }, { type: 'warning', text: expect.stringContaining('more than 1 ') }]);
});

test('after a crash, the model hears which files changed', async () => {
  const store = memoryStore();
  const first = await open([bash('touch made'), 'Done.'], { store });
  await first.run('Go.');
  const events = await Array.fromAsync(first.events());
  const writer = await store.claim('crashed');
  const upToIntent = events.slice(0, events.findIndex(({ type }) => type === 'tool_call') + 1);
  await writer.append(
    upToIntent.map(({ seq: _seq, time: _time, hash: _hash, ...data }) => data),
    { sync: false },
  );
  await writer.release();
  writeFileSync(join(workspace, 'half-done'), '');

  const session = await open(['Done.'], { store }, 'crashed');
  await session.run();
  const [{ status, content }] = await logged(session, 'tool_result');
  expect(status).toBe('unknown');
  expect(textOf(content)).toMatch(/Files created.*"half-done"/);
});
