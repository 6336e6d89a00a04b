import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { gitSite, registry, TOKEN, trustIn } from '../src/extensions/network/fixture.ts';
import { readVault } from '../src/extensions/network/vault.ts';
import { has } from './programs.ts';
import { bash, BIN, cli, jsonLines, newPlace, provider, scratch } from './support.ts';

const ADD = ['vault', 'add', 'TOKEN', '--host', 'a.test'];

describe('hames vault', () => {
  test('adds, lists and removes, keeping the secret owner-only and never printing it', async () => {
    const place = newPlace();
    const runs = [
      await cli(place, [...ADD, '--host', 'B.test.:8443'], { stdin: `\uFEFF${TOKEN}\r\n\r\n` }),
      await cli(place, [...ADD, '--from-env', 'OTHER', '--user', 'me', '--project'], { env: { OTHER: `${TOKEN}-2` } }),
      await cli(place, ['vault', 'list']),
      await cli(place, ['vault', 'list', '--json']),
    ];
    expect(runs.map(({ code }) => code)).toEqual([0, 0, 0, 0]);
    expect(JSON.stringify(runs)).not.toContain(TOKEN);
    expect(runs[2]!.stdout).toContain('TOKEN  a.test, b.test:8443  user x-access-token  all folders\n');
    expect(jsonLines(runs[3]!.stdout)).toContainEqual({
      name: 'TOKEN',
      hosts: ['a.test'],
      user: 'me',
      project: place.workspace,
    });
    expect(readVault(place.dataDir).map(({ secret }) => secret)).toEqual([`${TOKEN}-2`, TOKEN]);
    const folder = join(place.dataDir, 'vault');
    const paths = [folder, ...readdirSync(folder).map((name) => join(folder, name))];
    expect(paths.map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600, 0o600]);

    expect((await cli(place, ['vault', 'remove', 'TOKEN'])).code).toBe(0);
    expect(await cli(place, ['vault', 'remove', 'TOKEN'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('has no TOKEN'),
    });
    expect((await cli(place, ['vault', 'remove', 'TOKEN', '--project'])).code).toBe(0);
    expect(readdirSync(folder)).toEqual([]);
  });

  test.for([
    [[...ADD, TOKEN], '', 'never an argument'],
    [['vault', 'add', TOKEN, '--host', 'a.test'], TOKEN, 'that of a variable'],
    [[...ADD, '--from-env', TOKEN], '', 'No such variable'],
    [['vault', 'add', 'PATH', '--host', 'a.test'], TOKEN, 'Choose another name'],
    [[...ADD, '--host', 'https://b.test/'], TOKEN, 'Write b.test.'],
    [[...ADD, '--host', '*.test'], TOKEN, 'exact hosts'],
    [[...ADD, '--host', 'localhost'], TOKEN, "server's port"],
    [ADD, '\n', 'is empty'],
    [ADD, 'short', 'from 8 to'],
    [ADD, 'x'.repeat(200_000), 'to 16384'],
    [ADD, `${TOKEN}\nx-more: 1`, 'one line'],
  ] as const)('refuses bad input %# without printing the secret', async ([args, stdin, message]) => {
    const place = newPlace();
    const { code, stderr } = await cli(place, [...args], { stdin });
    expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
    expect(stderr).not.toContain(TOKEN);
    expect(readVault(place.dataDir)).toEqual([]);
  });

  test('a damaged entry is named, and not quoted', async () => {
    const place = newPlace();
    await cli(place, ADD, { stdin: TOKEN });
    const path = join(place.dataDir, 'vault/TOKEN.json');
    writeFileSync(path, readFileSync(path, 'utf8').replace(`"${TOKEN}`, TOKEN));
    const { code, stderr } = await cli(place, ['vault', 'list']);
    expect([code, stderr]).toEqual([
      2,
      `hames: The vault entry ${path} cannot be read. Delete it, and add it again.\n`,
    ]);
  });

  test.runIf(process.platform === 'linux' && has('script'))('a secret typed at a terminal is not shown', async () => {
    const place = newPlace();
    const command = [process.execPath, BIN, ...ADD].map((word) => `'${word}'`).join(' ');
    const child = spawn('script', ['-qec', command, '/dev/null'], { env: place.env });
    onTestFinished(() => void child.kill('SIGKILL'));
    let shown = '';
    child.stdout.setEncoding('utf8').on('data', (text) => (shown += text));
    await expect.poll(() => shown).toContain('Secret (not shown):');
    child.stdin.write(`${TOKEN}x\x7f\r`);
    await once(child, 'close');
    expect(shown).toContain('Stored TOKEN.');
    expect(shown).not.toContain(TOKEN.slice(0, 8));
    expect(readVault(place.dataDir)[0]!.secret).toBe(TOKEN);
  });
});

const testWithServers = test.runIf(has('tar', 'git-http-backend'));

testWithServers('a run installs from a registry, and pushes over HTTPS with a token that it never holds', async () => {
  const place = newPlace();
  const [packages, git] = [await registry(scratch()), await gitSite(scratch(), 'deploy')];
  const install = bash(`npm install --no-audit --fetch-retries 0 --registry ${packages.url} greeting`);
  const push = bash('git push -u origin main');
  const fake = await provider([
    install,
    'I cannot reach the registry.',
    install,
    bash(
      `git init -qb main && git remote add origin ${git.url}/repo.git && node -p "require('greeting')" >out && git add out &&
       git -c user.name=A -c user.email=a@b.test commit -qm one && echo "$GIT_TOKEN" >seen`,
    ),
    push,
    push,
    'Pushed.',
    bash('git -c user.name=A -c user.email=a@b.test commit -qm two --allow-empty && git push'),
    'Pushed again.',
  ]);
  const env = { ...fake.env, ...trustIn(place.env.HOME!) };
  const hames = (...args: string[]) => cli(place, args, { env });
  const read = (name: string) => readFileSync(join(place.workspace, name), 'utf8').trim();
  await cli(place, ['vault', 'add', 'GIT_TOKEN', '--host', git.host, '--user', 'deploy'], { stdin: TOKEN });

  expect((await hames('run', 'Install it.')).stderr).toContain(`--allow-net localhost:${packages.port}`);

  const waiting = await hames('run', '--allow-net', packages.host, '--allow-net', git.host, 'Install it and push.');
  expect([waiting.code, waiting.stderr]).toEqual([4, expect.stringContaining('create refs/heads/main')]);
  expect([read('out'), read('seen')]).toEqual(['hello from the registry', 'hames-vault-GIT_TOKEN-placeholder']);
  expect(git.ref('refs/heads/main')).toBe('');

  expect(await hames('approve')).toMatchObject({ code: 0, stdout: 'Pushed.\n' });
  expect(git.ref('refs/heads/main')).toBe(read('.git/refs/heads/main'));

  const first = read('.git/refs/heads/main');
  const again = await hames('run', '-c', '--allow-net', git.host, '--allow', 'Bash(git push *)', 'Again.');
  expect(again).toEqual({ code: 0, stdout: 'Pushed again.\n', stderr: expect.any(String) });
  expect(git.ref('refs/heads/main')).toBe(read('.git/refs/heads/main'));
  expect(read('.git/refs/heads/main')).not.toBe(first);
  expect((await hames('log', '--json')).stdout + JSON.stringify(fake.requests)).not.toContain(TOKEN);
});
