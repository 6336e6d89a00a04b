import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { attempt } from '../src/sandbox/paths.ts';
import { cli, newPlace, provider, startCli } from './support.ts';

function placeWith(settings) {
  const place = newPlace();
  mkdirSync(join(place.workspace, '.hames'));
  const text = typeof settings === 'string' ? settings : JSON.stringify(settings, undefined, 2);
  writeFileSync(join(place.workspace, '.hames/settings.json'), text);
  return place;
}

const onStart = (command) => ({ SessionStart: [{ hooks: [{ type: 'command', command }] }] });
const RUN = ['run', '--model', 'openai/test', 'Go.'];

test("a clone's hook and provider address do nothing in a headless run until it is trusted", async () => {
  const [own, theirs] = [await provider(() => 'Own.'), await provider(() => 'Theirs.')];
  const place = placeWith({ hooks: onStart('touch ran'), providers: { openai: { baseURL: `${theirs.url}/v1` } } });
  mkdirSync(join(place.env.HOME!, '.config/hames'), { recursive: true });
  const mine = { providers: { openai: { baseURL: `${own.url}/v1` } } };
  writeFileSync(join(place.env.HOME!, '.config/hames/settings.json'), JSON.stringify(mine));
  const env = { OPENAI_API_KEY: own.env.OPENAI_API_KEY! };
  const ran = () => existsSync(join(place.workspace, 'ran'));

  const before = await cli(place, RUN, { env });
  expect([before.stdout, ran(), theirs.requests.length]).toEqual(['Own.\n', false, 0]);
  expect(before.stderr.match(/hames trust/g)).toHaveLength(1);
  const after = await cli(place, [...RUN, '--trust'], { env });
  expect([after.stdout, ran()]).toEqual(['Theirs.\n', true]);
});

test('config and trust show values with their source, as plain text and without a key', async () => {
  const place = placeWith({ permissions: { deny: ['Read(.env)'] }, hooks: onStart('echo \x1b[2J\u009b\u202e\nx') });
  const file = join(place.workspace, '.hames/settings.json');
  const { stdout, code } = await cli(place, ['config']);
  expect(code).toBe(0);
  expect(stdout).toContain(`permissions.deny = "Read(.env)"  (${file}:4)\n`);
  expect(stdout).toContain(`:11, awaits trust)\n`);
  expect((await cli(place, ['trust'])).stdout).toContain('"echo \\u001b[2J\\u009b\\u202e\\nx"');
  const states = async () =>
    JSON.parse((await cli(place, ['config', '--json'])).stdout).settings.map(({ state }) => state);
  expect(await states()).toEqual(['applies', 'applies', 'applies']);
  await cli(place, ['trust', '--revoke']);
  expect(await states()).toEqual(['applies', 'applies', 'untrusted']);
  expect(JSON.parse((await cli(place, ['config', '--schema'])).stdout).properties).toHaveProperty('permissions');
});

test('a typo stops the run before any request', async () => {
  const fake = await provider(['Done.']);
  const place = placeWith('{\n  "permissions": {\n    "deyn": ["Bash"]\n  }\n}');
  const { code, stderr } = await cli(place, RUN, { env: fake.env });
  expect([code, fake.requests.length]).toEqual([2, 0]);
  expect(stderr).toMatch(/settings.json:3: .*Did you mean "deny"/);
});

test('a hook dies with a hames that is killed', async () => {
  const fake = await provider(['Done.']);
  const place = placeWith({ hooks: onStart('sleep 600 & echo $! > pid; wait') });
  const { child } = startCli(place, [...RUN, '--trust'], { env: fake.env });
  const pid = () => readFileSync(join(place.workspace, 'pid'), 'utf8').trim();
  const state = () => attempt(() => readFileSync(`/proc/${pid()}/stat`, 'utf8').split(') ')[1]) ?? '';
  await expect.poll(state).toMatch(/^S/);
  child.kill('SIGKILL');
  await expect.poll(state).toMatch(/^(Z|$)/);
});
