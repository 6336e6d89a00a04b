// Ordinary work under the default sandbox, with this machine's own toolchains where it has them.
import { execFileSync, spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { userInfo } from 'node:os';
import { dirname, join } from 'node:path';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { run, SandboxTrial } from '../testing/sandbox-trial.ts';
import { bubblewrapSandbox } from './bubblewrap.ts';

vi.setConfig({ testTimeout: 180_000 });

let trial: SandboxTrial;
beforeEach(() => void (trial = new SandboxTrial(bubblewrapSandbox)));
afterEach(() => trial.close());

// Tests run with a temporary home, where rustup has no toolchain.
const RUSTUP_HOME = process.env.RUSTUP_HOME ?? join(userInfo().homedir, '.rustup');

/** What a program prints on the host, or undefined if it is missing or fails. */
function ask(program: string, ...args: string[]) {
  const { status, stdout } = spawnSync(program, args, {
    encoding: 'utf8',
    env: { PATH: process.env.PATH, RUSTUP_HOME },
  });
  return status === 0 ? stdout.trim() : undefined;
}

const python = ask('python3', '-c', 'import sys, venv, ensurepip; print(sys.executable)');
const rust = ask('cargo', '--version') && ask('cc', '--version');

test.runIf(python)('a virtualenv is made, takes a package, and works in a later sandbox', async () => {
  const info = 'greet-1.0.dist-info';
  const wheel = {
    'greet.py': 'print("hello")\n',
    [`${info}/METADATA`]: 'Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n',
    [`${info}/WHEEL`]: 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n',
    [`${info}/RECORD`]: '',
  };
  for (const [name, text] of Object.entries(wheel)) trial.write(join(trial.workspace, 'wheel', name), text);
  const sandbox = trial.open({ env: { PATH: `${dirname(python!)}:${process.env.PATH}` } });
  const script = `set -e; python3 -m zipfile -c greet-1.0-py3-none-any.whl wheel/*
    python3 -m venv .venv; . .venv/bin/activate; pip install -q --no-index --disable-pip-version-check *.whl`;
  expect(await run(sandbox, script)).toEqual([0, '']);
  await sandbox.close();
  expect(await run(sandbox, '.venv/bin/python -m greet')).toEqual([0, 'hello\n']);
});

test.runIf(rust)('cargo builds and runs a program', async () => {
  const script = 'cargo new -q --vcs none app && cd app && cargo build -q --offline && target/debug/app';
  expect(await run(trial.open({ env: { RUSTUP_HOME } }), script)).toEqual([0, 'Hello, world!\n']);
});

test("a commit in a linked worktree runs a policy's hook on hames's Node, and lands in the main repository", async () => {
  const main = dirname(trial.write(join(trial.home, 'main/readme'), ''));
  trial.write(join(trial.home, '.gitconfig'), '[user]\nname = Ada\nemail = ada@example.com\n');
  const env = { PATH: process.env.PATH, HOME: trial.home };
  const git = (script: string) => execFileSync('sh', ['-c', script], { cwd: main, env, encoding: 'utf8' });
  git(`git init -q -b main && git add . && git commit -qm first && git worktree add -q -b topic '${trial.workspace}'`);
  trial.policy = {
    files: { 'hooks/pre-commit': '#!/bin/sh\nexec "$HAMES_NODE" -p "\'checked\'"' },
    git: [['core.hooksPath', '$HAMES_FILES/hooks']],
  };
  expect(await run(trial.open(), 'echo more >readme && git commit -qam second')).toEqual([0, 'checked\n']);
  expect([git('git show topic:readme'), fs.readFileSync(join(main, 'readme'), 'utf8')]).toEqual(['more\n', '']);
});
