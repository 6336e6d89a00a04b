import { execFileSync } from 'node:child_process';
import { generateKeyPairSync } from 'node:crypto';
import { mkdirSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { bash, call, newPlace, testAgent } from '../../../test/support.ts';
import { REDACTED } from '../../harness/redact.ts';
import { scriptedModel } from '../../testing/index.ts';

const key = (n) => `Zq8vN2xLp0Rt7YbK4mWc9Hd${n}`;

/** All that a turn shows and logs, and the results alone. */
async function run(files, calls, { prompt = 'Go.', place = newPlace(), ...options } = {}) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(place.workspace, name)), { recursive: true });
    writeFileSync(join(place.workspace, name), content);
  }
  const agent = testAgent({ workspace: place.workspace, model: scriptedModel([...calls, 'Done.']), ...options }, place);
  const events = await Array.fromAsync((await agent.session()).send(prompt));
  const results = events.filter(({ type }) => type === 'tool_result').map(({ content }) => content[0].text);
  return { all: JSON.stringify(events), results };
}

test('values of .env files reach neither the log nor the model, and the rest stays readable', async () => {
  const files = {
    '.env': `\uFEFFTOKEN=${key(1)}\r\nPORT=3000\r\nDB_PASSWORD=postgres\r\n`,
    '.env.staging': Buffer.from(`\uFEFFTOKEN=${key(2)}`, 'utf16le'),
    'apps/api/.env.local': `TOKEN=${key(3)}`,
    'a/b/c/d/e/.env': `TOKEN=${key(4)}`,
    '.env.example': `TOKEN=${key(5)}`,
    copies: [2, 3, 5].map(key).join(' '),
  };
  const calls = [call('read', { path: '.env' }), bash('cat copies'), call('grep', { pattern: 'TOKEN', path: 'a' })];
  const { all, results } = await run(files, calls, { prompt: `Use ${key(1)}.` });
  expect(results[0]).toBe(`1\tTOKEN=${REDACTED}\n2\tPORT=3000\n3\tDB_PASSWORD=postgres`);
  expect(results[1]).toContain(`${REDACTED} ${REDACTED} ${key(5)}`);
  expect(results[2]).toBe(`a/b/c/d/e/.env:1:TOKEN=${REDACTED}`);
  for (const n of [1, 2, 3, 4]) expect(all).not.toContain(key(n));
});

test('a value that one command writes and prints is hidden, in live output too', async () => {
  const make = (n) => `echo TOKEN=$(rev <<<${key(n).split('').toReversed().join('')})`;
  const { all, results } = await run({ 'setup.sh': `${make(1)} >.env; cat .env`, 'sub/x': '' }, [
    bash('bash setup.sh'),
    bash(`${make(2)} >.env; cat .env`),
    bash(`mkdir sub/new; cd sub/new; ${make(3)} >.env.local; cat .env.local`),
  ]);
  expect(results).toEqual(Array(3).fill(`TOKEN=${REDACTED}\n[exit 0]`));
  expect(all).toContain('tool_output');
  for (const n of [1, 2, 3]) expect(all).not.toContain(key(n));
});

test('a key of several lines stays hidden when read numbers them', async () => {
  const pem = () =>
    generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({ type: 'pkcs8', format: 'pem' }).toString();
  const [inEnv, given] = [pem(), pem()];
  const files = { '.env': `KEY="${inEnv}"`, 'key.pem': given.replaceAll('\n', '\r\n') };
  const { all, results } = await run(files, [call('read', { path: '.env' }), call('read', { path: 'key.pem' })], {
    secrets: [given],
  });
  for (const result of results) expect(result).toContain(`2\t${REDACTED}\n3\t${REDACTED}\n4\t${REDACTED}\n`);
  for (const line of `${inEnv}${given}`.match(/^[^-\n]+$/gm)) expect(all).not.toContain(line);
});

test('a pipe, a huge file or a link to elsewhere in the place of a .env file does no harm', async () => {
  const place = newPlace();
  const at = (name) => join(place.workspace, name);
  execFileSync('mkfifo', [at('.env')]);
  writeFileSync(at('.env.local'), `TOKEN=${key(1)}\n${'a='.repeat(50_000)}\nB=${'://:'.repeat(30_000)}\n`);
  truncateSync(at('.env.local'), 2 ** 32);
  writeFileSync(join(place.root, 'outside'), `TOKEN=${key(2)}`);
  symlinkSync(join(place.root, 'outside'), at('.env.production'));
  symlinkSync('inside', at('.env.test'));
  const files = { inside: `TOKEN=${key(3)}`, copies: [1, 2, 3].map(key).join(' ') };
  const { results } = await run(files, [call('read', { path: 'copies' })], { place });
  expect(results).toEqual([`1\t${REDACTED} ${key(2)} ${REDACTED}`]);
});
