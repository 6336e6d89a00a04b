import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { bash, call, newPlace, provider } from './support.ts';

/** Runs an example on the built package, as a user would. */
async function example(name, args, script) {
  const [place, fake] = [newPlace(), await provider(script)];
  const options = { cwd: place.workspace, env: { ...place.env, ...fake.env } };
  const { stdout, stderr } = await promisify(execFile)(
    process.execPath,
    [join(import.meta.dirname, '../examples', name), ...args],
    options,
  );
  expect(stderr).toBe('');
  return { stdout, said: fake.requests.map(({ messages }) => messages.at(-1)) };
}

test('own-tools', async () => {
  const { stdout, said } = await example(
    'own-tools.ts',
    [],
    [call('lookup_order', { number: 'A-17' }), call('final_output', { shipped: true })],
  );
  expect([stdout, said[1].results[0].text]).toEqual(['shipped: true\n', '{"status":"shipped","carrier":"post"}']);
});

test('stream', async () => {
  const { stdout } = await example('stream.ts', ['Look.'], [bash('ls'), 'It is empty.']);
  expect(stdout).toMatch(/^\n\[bash\]\nIt is empty\.\ndone after 2 steps/);
});

test('custom-loop', async () => {
  const { stdout, said } = await example(
    'custom-loop.ts',
    ['Make it.', 'ls made'],
    ['It is made.', bash('touch made'), 'Now it is.'],
  );
  expect([stdout, said[1].text]).toEqual(['done: Now it is.\n', expect.stringContaining('ls made fails')]);
});
