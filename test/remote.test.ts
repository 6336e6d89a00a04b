import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import type { ScriptedAnswer } from '../src/testing/script.ts';
import { hasSshd, startSshd } from './sshd.ts';
import { bash, call, cli, newPlace, provider } from './support.ts';

async function setUp(steps: ScriptedAnswer[]) {
  const place = newPlace();
  const far = join(place.root, 'far side');
  mkdirSync(far);
  const fake = await provider(
    ({ messages }) => steps[messages.filter(({ role }) => role === 'assistant').length] ?? 'Done.',
  );
  Object.assign(place.env, fake.env);
  const told = () => fake.requests.flatMap(({ messages }) => messages.at(-1)!.results.map(({ text }) => text));
  const run = (shell: string, ...args: string[]) =>
    cli(place, ['run', '--remote-shell', shell, '--remote-dir', far, ...args, 'Go.']);
  return { place, far, told, run };
}

test.runIf(hasSshd)('the shell and the file tools work at the far side of one ssh connection', async () => {
  const sshd = await startSshd();
  onTestFinished(() => sshd.close());
  const { place, far, told, run } = await setUp([
    call('write', { path: 'src/a.txt', content: 'old needle\n' }),
    call('edit', { path: 'src/a.txt', old_string: 'old', new_string: 'new' }),
    call('read', { path: 'src/a.txt' }),
    call('grep', { pattern: 'needle' }),
    call('glob', { pattern: '**/*.txt' }),
    bash('seq 100000'),
    bash('echo "$PWD $HOME"; env | grep -c API_KEY; cat ~/.cache/hames/remote/kept/*/* | grep -x 50000'),
  ]);
  expect(await run(sshd.ssh(), '--mode', 'bypassPermissions')).toMatchObject({ code: 0, stdout: 'Done.\n' });
  expect(told().slice(2)).toEqual(
    ['new needle', 'src/a.txt', 'src/a.txt', '100000', `${far} ${sshd.home}\n0\n50000`].map((text) =>
      expect.stringContaining(text),
    ),
  );
  expect([readFileSync(join(far, 'src/a.txt'), 'utf8'), readdirSync(place.workspace)]).toEqual(['new needle\n', []]);
  expect(sshd.count()).toBe(1);
});

test('reads run, a rule denies, and anything else waits until it is approved', async () => {
  const { place, far, told, run } = await setUp([
    call('read', { path: 'open' }),
    call('read', { path: 'closed' }),
    bash('touch ran'),
  ]);
  for (const name of ['open', 'closed']) writeFileSync(join(far, name), `text of ${name}\n`);
  expect(await run('sh', '--deny', 'Read(./closed)')).toMatchObject({ code: 4 });
  expect(told()).toEqual([expect.stringContaining('text of open'), expect.not.stringContaining('text of closed')]);
  expect(existsSync(join(far, 'ran'))).toBe(false);
  expect(await cli(place, ['approve'])).toMatchObject({ code: 0 });
  expect([existsSync(join(far, 'ran')), readdirSync(place.workspace)]).toEqual([true, []]);
});

test('a connection that cannot be made stops the run with what it printed', async () => {
  const { place, run } = await setUp([bash('touch ran')]);
  const { code, stderr } = await run('echo "no such box" | tr a-z A-Z >&2', '--mode', 'bypassPermissions');
  expect([code, stderr, readdirSync(place.workspace)]).toEqual([1, expect.stringContaining('NO SUCH BOX'), []]);
});
