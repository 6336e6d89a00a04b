import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { cli, jsonLines, newPlace, provider, startCli } from './support.ts';

const KILLS = 150;
const STEPS = 10;
const SEED = Number(process.env.HAMES_TEST_SEED ?? 20_270_102);

/** Where to kill: after so many events, or at start-up if none, and then this much later. */
const killPoint = fc.record({ events: fc.integer({ min: 0, max: 16 }), share: fc.integer({ min: 0, max: 1000 }) });

/** Every call leaves a mark that no other call leaves, so a repeat would show. */
function model() {
  let next = 0;
  const command = () => ({ name: 'bash', input: { command: `echo mark-${++next}. >> commands` } });
  const edit = () => ({
    name: 'edit',
    input: { path: 'edits', old_string: 'END', new_string: `mark-${++next}.\nEND` },
  });
  const read = () => ({ name: 'read', input: { path: 'edits' } });
  return ({ messages }) => {
    const step = messages.filter(({ role }) => role === 'assistant').length;
    if (step >= STEPS) return 'Done.';
    const calls = [[command], [command, edit, command], [read, read, edit]][step % 3].map((make) => make());
    return { thinking: `Step ${step}.`, text: 'Working.', calls };
  };
}

async function runAndKill(place, args, env, { events, share }) {
  const { child, seen, done } = startCli(place, args, { env });
  if (events === 0) setTimeout(() => child.kill('SIGKILL'), 15 + share / 15);
  else {
    child.stdout.on('data', () => {
      if (child.killed || seen.stdout.split('\n').length <= events) return;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, share / 250);
      child.kill('SIGKILL');
    });
  }
  const { code, stdout, stderr } = await done;
  return { code, stderr, events: jsonLines(stdout.slice(0, stdout.lastIndexOf('\n') + 1)).filter(({ seq }) => seq) };
}

async function check(place, announced, statuses) {
  const { code, stdout } = await cli(place, ['log', '--json']);
  const log = jsonLines(stdout);
  expect(code).toBe(0);
  expect(announced.map(({ seq }) => log[seq - 1])).toEqual(announced);

  const marks = ['commands', 'edits'].map((name) => readFileSync(join(place.workspace, name), 'utf8')).join('');
  for (const { id, input } of log
    .flatMap(({ type, content }) => (type === 'reply' ? content : []))
    .filter(({ type }) => type === 'call')) {
    const results = log.filter(({ type, callId }) => type === 'tool_result' && callId === id);
    expect(results).toHaveLength(1);
    const [mark] = /mark-\d+\./.exec(JSON.stringify(input)) ?? [];
    if (!mark) continue;
    statuses.add(results[0].status);
    expect({ ok: [1], skipped: [0], unknown: [0, 1] }[results[0].status]).toContain(marks.split(mark).length - 1);
  }
  // No effect lacks its intent, and no half-written file is left.
  const intents = JSON.stringify(log.filter(({ type }) => type === 'tool_call'));
  expect((marks.match(/mark-\d+\./g) ?? []).filter((mark) => !intents.includes(mark))).toEqual([]);
  expect(readdirSync(place.workspace).toSorted()).toEqual(['commands', 'edits']);
}

test.each(['anthropic/claude-sonnet-5-6', 'openai/some-model'])(
  `killed at ${KILLS} random points, a run on %s repeats no effect, loses no event and sends no bad request`,
  async (name) => {
    const points = await fc.sample(killPoint, { seed: SEED + name.length, numRuns: KILLS, unbiased: true });
    const fake = await provider(model());
    const statuses = new Set();
    while (points.length > 0) {
      const place = newPlace();
      writeFileSync(join(place.workspace, 'commands'), '');
      writeFileSync(join(place.workspace, 'edits'), 'END\n');
      const announced = [];
      for (let run, begun = false; run?.code !== 0;) {
        const args = ['run', '--json', '--model', name, begun ? '--continue' : 'Leave marks.'];
        run = await runAndKill(place, args, fake.env, points.at(-1) ?? { events: Infinity });
        expect([null, 0], run.stderr).toContain(run.code);
        if (run.code === null) points.pop();
        announced.push(...run.events);
        begun ||= run.events.length > 0 || (await cli(place, ['sessions', '--json'])).stdout !== '';
      }
      await check(place, announced, statuses);
    }
    expect(fake.requests.filter(({ extendsPrevious }) => extendsPrevious === false)).toEqual([]);
    expect(statuses).toEqual(new Set(['ok', 'unknown', 'skipped']));
  },
  400_000,
);
