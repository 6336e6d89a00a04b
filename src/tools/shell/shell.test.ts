import { existsSync, globSync, readFileSync, renameSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { bash, call, eventsOf, newPlace, resultsIn, testAgent, wordsIn } from '../../../test/support.ts';
import { scriptedModel } from '../../testing/scripted-model.ts';

/** A step may be a function of the request, for what depends on earlier results. */
async function start(steps, options = {}, place = newPlace()) {
  const model = scriptedModel((request, index) =>
    typeof steps[index] === 'function' ? steps[index](request) : (steps[index] ?? 'Done.'),
  );
  const agent = testAgent({ model, workspace: place.workspace, disable: ['verification'], ...options }, place);
  return { place, model, agent, session: await agent.session(), results: () => model.requests.flatMap(resultsIn) };
}

async function resultsOf(steps) {
  const { session, results } = await start(steps);
  expect(await session.run('Go.')).toMatchObject({ stopReason: 'done' });
  return results();
}

test('gives merged output and the exit code; each command starts afresh and with no input', async () => {
  expect(
    await resultsOf([
      bash('echo out; echo err >&2; exit 3'),
      bash('cd /; X=1'),
      bash('basename "$PWD"; printf "[$X]"; cat'),
    ]),
  ).toEqual(['out\nerr\n[exit 3]', '[exit 0]', 'work\n[]\n[exit 0]']);
});

test('returns when the shell does, though a child holds the pipe', async () => {
  expect(await resultsOf([bash('sleep 600 & echo ok')])).toEqual(['ok\n[exit 0]']);
});

test('long output is cut, and the whole can be searched', async () => {
  const search = (request) =>
    call('grep', { pattern: '^31415$', path: /whole in (\S+)\]/.exec(resultsIn(request)[0])[1] });
  const [cut, found] = await resultsOf([bash('seq 50000; echo "error: the one"; seq 50001 99999'), search]);
  expect(cut).toMatch(/^1\n2\n[^]*\n50001: error: the one\n[^]*\n99999\n\[exit 0\]$/);
  expect(cut.length).toBeLessThan(8500);
  expect(found).toContain(':31415:31415');
});

test('a gigabyte of output is kept within bounds, with both ends and the amount dropped', async () => {
  const { session, results, place } = await start([bash('echo first; yes | head -c 1G; echo last', { wait: 600 })]);
  await session.run('Go.');
  expect(results()[0]).toMatch(/^\[Too much output to keep: 101\d(\.\d)? MB .*\nfirst\n[^]*\nlast\n\[exit 0\]$/);
  const kept = globSync('**/*.txt', { cwd: place.dataDir }).map((path) => statSync(join(place.dataDir, path)).size);
  expect(kept).toEqual([expect.toSatisfy((size) => size < 9 * 1024 * 1024)]);
});

test('a command that outlasts its wait goes on as a job, which gives only new output', async () => {
  const [first, , second] = await resultsOf([
    bash('until [ -e go ]; do sleep 0.01; done; echo late; exit 4', { wait: 0 }),
    { calls: [...bash('touch go').calls, ...call('job', { id: 1, wait: 60 }).calls] },
  ]);
  expect(first).toContain('still running, as job 1');
  expect(second).toBe('late\n[exit 4]');
});

test('a background job takes input, and can be killed', async () => {
  const results = await resultsOf([
    bash('read -r name; echo "hi $name"', { background: true }),
    call('job', { id: 1, input: 'you\n', wait: 60 }),
    bash('sleep 600', { background: true }),
    call('job', { id: 2, kill: true }),
    call('job', { id: 2 }),
  ]);
  expect(results).toEqual([
    '[started job 1]',
    'hi you\n[exit 0]',
    '[started job 2]',
    expect.stringMatching(/\[exit 143\]$/),
    expect.stringContaining('no job 2'),
  ]);
});

test("a job's end is told once, without polling", async () => {
  let told = 0;
  const model = scriptedModel((request, index) => {
    if (/Job 1 ended: exit 7\. .*data: "bye\\n"</.test(wordsIn(request))) told++;
    if (index === 0) return bash('echo bye; exit 7', { background: true });
    return told > 0 && resultsIn(request)[0].startsWith('last')
      ? 'Done.'
      : bash(told > 0 ? 'echo last' : `sleep 0.01 # ${index}`);
  });
  const place = newPlace();
  await testAgent({ model, workspace: place.workspace }, place).run('Go.');
  expect(told).toBe(1);
});

test('an interrupt ends the whole tree, though it ignores SIGTERM, and keeps the output so far', async () => {
  const { session, results } = await start([
    bash(`(trap '' TERM; flock held sh -c 'echo partial; sleep 600') | cat`),
    bash('flock -n held echo free'),
  ]);
  for await (const event of session.send('Go.')) if (event.type === 'tool_output') void session.interrupt();
  await session.run();
  expect(results()).toEqual([
    expect.stringMatching(/^partial\n[^]*\[interrupted; the command was killed\]$/),
    'free\n[exit 0]',
  ]);
});

test('jobs last from turn to turn; once the session was closed, the model is told once that they are lost', async () => {
  const { session, agent, model, results } = await start([
    bash('sleep 600', { background: true }),
    'One.',
    call('job', { id: 1, wait: 0 }),
    'Two.',
    bash('sleep 600', { background: true }),
  ]);
  await session.run('Start it.');
  await session.run('Still there?');
  await session.close();
  await (await agent.session(session.id)).run('And now?');
  expect(results()).toEqual(['[started job 1]', '[job 1 is still running]', '[started job 2]']);
  expect(model.requests.map(wordsIn).filter((words) => words.includes('new run'))).toEqual([
    expect.stringContaining('Lost, and not run again: job 1.'),
  ]);
});

test('a sandbox that dies is one failed call, and the next call gets a new one', async () => {
  const { session, results } = await start([bash('echo begun; sleep 600'), bash('echo again')]);
  const before = new Set(children());
  for await (const event of session.send('Go.')) {
    if (event.type === 'tool_output' && event.text === 'begun\n')
      for (const pid of children()) if (!before.has(pid)) process.kill(pid, 'SIGKILL');
  }
  expect((await eventsOf(session, 'tool_result')).map(({ status }) => status)).toEqual(['error', 'ok']);
  expect(results()).toEqual([expect.stringMatching(/^begun\n\[.*sandbox/), 'again\n[exit 0]']);
});

function children() {
  return globSync(`/proc/${process.pid}/task/*/children`).flatMap((path) =>
    readFileSync(path, 'utf8').split(' ').filter(Boolean).map(Number),
  );
}

test('nothing runs once the workspace is gone', async () => {
  const place = newPlace();
  const moved = join(place.root, 'moved');
  const { session } = await start(
    [bash('true'), () => (renameSync(place.workspace, moved), bash('touch here'))],
    {},
    place,
  );
  expect(await session.run('Go.')).toMatchObject({ stopReason: 'failed', code: 'workspace_missing' });
  expect(existsSync(join(moved, 'here'))).toBe(false);
});

test('a model that stops while its command still runs is reminded once, and the user hears that it was ended', async () => {
  const warned = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  const { session, model } = await start([bash('sleep 600', { wait: 0 })]);
  await session.run('Go.');
  await session.close();
  expect(model.requests.map(wordsIn).slice(1)).toEqual(['', expect.stringContaining('Still running: job 1.')]);
  expect(warned.mock.calls).toEqual([[expect.stringContaining('job 1'), 'HamesWarning']]);
  warned.mockRestore();
});
