import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { run, SandboxTrial } from '../testing/sandbox-trial.ts';
import { bubblewrapSandbox } from './bubblewrap.ts';
import type { Sandbox } from './sandbox.ts';

vi.setConfig({ testTimeout: 90_000 });

let trial: SandboxTrial;
beforeEach(() => void (trial = new SandboxTrial(bubblewrapSandbox)));
afterEach(() => trial.close());

const inHome = (path: string) => join(trial.home, path);
const at = (path: string) => join(trial.workspace, path);
const succeeds = async (sandbox: Sandbox, script: string) => (await run(sandbox, script))[0] === 0;
const DENIED = [1, expect.stringContaining('Permission denied')];

function git(cwd: string, ...args: string[]) {
  const env = { PATH: process.env.PATH, HOME: trial.home };
  return execFileSync('git', args, { cwd, env, encoding: 'utf8', stdio: 'pipe' }).trim();
}

/** Commits files that were last saved long ago. */
function repositoryAt(root: string, ...names: string[]) {
  trial.write(inHome('.gitconfig'), '[user]\nname = Ada\nemail = ada@example.com\n');
  for (const name of ['readme', ...names]) fs.utimesSync(trial.write(join(root, name), 'committed'), 1e9, 1e9 + 0.9999);
  git(root, 'init', '-b', 'main');
  git(root, 'add', '-A');
  git(root, 'commit', '-m', 'first');
  return root;
}

describe('hidden and frozen paths', () => {
  test('reading a hidden path is a permission error, wherever it lies', async () => {
    const tool = trial.write(inHome('.pyenv/versions/key'), 'secret');
    const inner = trial.write(inHome('.cargo/bin/key'), 'secret');
    trial.write(inHome('.npmrc'), 'fund=false\n');
    trial.policy = {
      hidden: [trial.write(at('a'), ''), dirname(trial.write(at('b/c'), '')), at('b/c'), tool, '/etc/hosts'].concat(
        ['.cargo', '.npmrc'].map(inHome),
      ),
    };
    const sandbox = trial.open();
    for (const path of ['a', 'b/c', tool, '/etc/hosts']) expect(await run(sandbox, `cat ${path}`)).toEqual(DENIED);
    expect(await succeeds(sandbox, `ls b || cat ${inner} || cat ~/.npmrc`)).toBe(false);
  });

  test('they hold over the mounts inside them', async () => {
    repositoryAt(trial.workspace);
    const added = dirname(trial.write(inHome('shared/added/a'), ''));
    const sandbox = trial.open({ addDirs: [added] });
    trial.policy = { frozen: [trial.workspace, inHome('shared')] };
    expect(await succeeds(sandbox, `touch a || touch .git/a || touch ${added}/b`)).toBe(false);
    expect(await succeeds(sandbox, `git status && cat ${added}/a`)).toBe(true);
    trial.policy = { hidden: [at('.git'), inHome('shared')] };
    expect(await succeeds(sandbox, `ls .git/hooks || cat ${added}/a`)).toBe(false);
  });

  test("a link's target stands for it, unless that would take the system or the workspace away", async () => {
    trial.write(at('env.production'), 'secret');
    const links = { env: 'env.production', system: '/usr', all: '.', broken: 'nowhere' };
    for (const [name, target] of Object.entries(links)) fs.symlinkSync(target, at(name));
    trial.policy = { hidden: Object.keys(links).map(at) };
    const sandbox = trial.open();
    expect(await run(sandbox, 'cat env')).toEqual(DENIED);
    expect([await run(sandbox, 'touch new'), sandbox.takeNotices()]).toEqual([[0, ''], []]);
  });

  test('the sandbox restarts only for a change that commands would notice', async () => {
    const [a, b] = [trial.write(at('a'), ''), trial.write(at('b'), '')];
    trial.policy = { hidden: [a] };
    const sandbox = trial.open();
    await sandbox.start();
    const unseen = [trial.write(join(trial.root, 'outside'), ''), trial.write(inHome('.ssh/id'), '')];
    trial.policy = { hidden: [at('later'), a, ...unseen], frozen: ['/etc/hosts', ...unseen], writesAsk: true };
    await sandbox.start();
    expect(sandbox.takeNotices()).toEqual([]);
    for (const change of [() => trial.write(at('later'), ''), () => (trial.policy = { hidden: [a], frozen: [b] })]) {
      change();
      await sandbox.start();
      expect(sandbox.takeNotices()).toEqual([expect.stringContaining('restarted because what it may read or write')]);
    }
  });

  test('hundreds work, and thousands are refused', async () => {
    const files = Array.from({ length: 2001 }, (_, n) => trial.write(at(`p${n % 30}/f${n}`), 'secret'));
    trial.policy = { hidden: files.slice(0, 200), frozen: files.slice(200, 300) };
    const sandbox = trial.open();
    const count = 'find . -type f ! -readable | wc -l; find . -type f ! -writable | wc -l';
    expect(await run(sandbox, count)).toEqual([0, '200\n300\n']);
    trial.policy = { hidden: files };
    await expect(sandbox.start()).rejects.toThrow('Name whole folders');
  });
});

describe('git beside hidden files', () => {
  const commitAll = 'git add -A 2>/dev/null && git commit -qm second 2>/dev/null';

  test("untracked ones are passed by, and the user's own ignore list still holds", async () => {
    repositoryAt(trial.workspace);
    trial.write(inHome('.config/git/ignore'), '*.swp');
    const hidden = ['.env', 'sub/[a] b*'].map((name) => trial.write(at(name), 'secret'));
    trial.policy = { hidden: [...hidden, dirname(trial.write(at('keys/a'), 'secret'))] };
    const sandbox = trial.open();
    expect(await run(sandbox, 'touch new a.swp; git status --short; git config core.checkStat')).toEqual([
      1,
      '?? new\n',
    ]);
    expect(await run(sandbox, commitAll)).toEqual([0, '']);
    expect(git(trial.workspace, 'ls-files')).toBe('new\nreadme');
  });

  test('tracked ones stay as they were committed, and files move past them', async () => {
    repositoryAt(trial.workspace, 'sub/.env', 'keys/a');
    trial.policy = { hidden: [at('sub/.env'), at('keys')] };
    const sandbox = trial.open();
    expect(await run(sandbox, 'git status --short 2>/dev/null')).toEqual([0, '']);
    expect(await run(sandbox, `git mv readme sub/ && touch new && ${commitAll}`)).toEqual([0, '']);
    expect(git(trial.workspace, 'show', '--format=', '--name-only', 'HEAD')).toBe('new\nsub/readme');
    expect(git(trial.workspace, 'status', '--short')).toBe('');
  });

  test('a tracked one that the user has changed is named, and the rest is added', async () => {
    repositoryAt(trial.workspace, '.env');
    trial.policy = { hidden: [trial.write(at('.env'), 'a new secret')] };
    const sandbox = trial.open();
    expect(await run(sandbox, 'touch new; git add -A')).toEqual([1, expect.stringMatching(/\.env.*Permission denied/)]);
    await run(sandbox, 'git commit -qam all; git commit -qm second');
    expect([git(trial.workspace, 'ls-files'), git(trial.workspace, 'show', 'HEAD:.env')]).toEqual([
      '.env\nnew\nreadme',
      'committed',
    ]);
  });
});

describe('read-only and writes that ask', () => {
  test("read-only covers a linked worktree's git folder, and not /tmp or the private home", async () => {
    const main = repositoryAt(inHome('main'));
    git(main, 'worktree', 'add', '-b', 'topic', trial.workspace);
    trial.policy = { readOnly: true };
    const sandbox = trial.open();
    expect(await succeeds(sandbox, 'git branch new || git commit --allow-empty -m second')).toBe(false);
    expect(await run(sandbox, 'touch /tmp/a ~/a; git status --short; git log --format=%s')).toEqual([0, 'first\n']);
    expect(sandbox.refusal(join(main, '.git/config'), 'write')).toContain('workspace is read-only');
    expect([sandbox.refusal('/tmp/a', 'write'), sandbox.refusal(at('readme'), 'read')]).toEqual([undefined, undefined]);
  });

  test('a program in a read-only workspace still never runs on the host', async () => {
    trial.write(at('bin/bwrap'), `#!/bin/sh\n: >${trial.root}/ran`, 0o755);
    trial.policy = { readOnly: true };
    await trial.open({ env: { PATH: `${at('bin')}:${process.env.PATH}` } }).start();
    expect(fs.existsSync(join(trial.root, 'ran'))).toBe(false);
  });

  test('a home that is the workspace is writable while writes ask, less its dot entries', async () => {
    repositoryAt(trial.home);
    for (const name of ['.ssh/id', '.netrc', 'sync/aws/keys', '.cache/old']) trial.write(inHome(name), 'secret');
    fs.symlinkSync('sync/aws', inHome('.aws'));
    trial.policy = { writesAsk: true };
    const sandbox = trial.open({ workspace: trial.home });
    const work = 'echo new >note && mv readme "my project" && touch .cache/new && git config user.name';
    expect(await run(sandbox, work)).toEqual([0, 'Ada\n']);
    expect([fs.readFileSync(inHome('note'), 'utf8'), fs.readdirSync(inHome('.cache'))]).toEqual(['new\n', ['old']]);
    trial.write(inHome('.later'), 'secret');
    const reach = 'grep -Rs secret . || cat .git/HEAD || rm .netrc || mv .ssh a || touch .ssh/a || echo >>.gitconfig';
    expect(await succeeds(sandbox, reach)).toBe(false);
    expect(sandbox.takeNotices()).toEqual([expect.stringContaining('.later is new')]);
    expect(sandbox.refusal(inHome('other'), 'write')).toBeUndefined();
    for (const name of ['.zshenv', '.ssh/id', '.aws/keys'])
      expect(sandbox.refusal(inHome(name), 'write')).toContain('dot entries are hidden');
    trial.policy = {};
    expect(await succeeds(sandbox, 'touch other')).toBe(false);
  });
});
