import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { quote, runCommand } from '../sandbox/run.ts';
import type { SandboxFactory } from '../sandbox/sandbox.ts';
import type { ConformanceCase } from './conformance.ts';
import { CONFINEMENT, POLICY } from './sandbox-policy-cases.ts';
import { begin, run, SandboxTrial, type Check } from './sandbox-trial.ts';

const SHELL: Record<string, Check> = {
  async 'merges stdout and stderr in order, and gives the exit code'(sandbox) {
    const script = 'echo 1; echo 2 >&2; echo 3 >/dev/stdout; echo 4 >/dev/stderr; printf 5; exit 7';
    assert.deepEqual(await run(sandbox, script), [7, '1\n2\n3\n4\n5']);
    assert.deepEqual(await run(sandbox, ''), [0, '']);
    assert.equal((await run(sandbox, 'no-such-program'))[0], 127);
    assert.equal((await run(sandbox, 'echo "open'))[0], 2);
  },

  async 'reports signals, which have their default effect'(sandbox) {
    for (const [signal, code] of Object.entries({ HUP: 129, INT: 130, KILL: 137, PIPE: 141, TERM: 143 })) {
      assert.deepEqual(await run(sandbox, `echo a; kill -${signal} $$; echo b`), [code, 'a\n']);
    }
    assert.deepEqual(await run(sandbox, 'yes | head -n 1; echo "${PIPESTATUS[0]}"'), [0, 'y\n141\n']);
  },

  async 'starts each command in a fresh shell in the workspace'(sandbox, { workspace }) {
    await run(sandbox, 'mkdir sub; cd sub; export A=1; f() { :; }; umask 777; set -e; rmdir ../sub');
    const script = 'pwd -P; echo "${A-unset} $(type -t f)"; false; touch file; ls -l file | cut -c2-3';
    assert.deepEqual(await run(sandbox, script), [0, `${workspace}\nunset \nrw\n`]);
    assert.equal(sandbox.workspace, workspace);
  },

  async 'takes the text of a command literally, at any length'(sandbox) {
    for (const length of [1, 5000, 50_000, 3]) {
      const text = ` $a \\ ' " \` \x01 \x7f é 🙂\r\n\n`.repeat(length);
      assert.deepEqual(await run(sandbox, `printf %s ${quote(text)}; exit 3`), [3, text]);
    }
  },

  async 'carries any bytes in and out'(sandbox) {
    const bytes = randomBytes(3_000_000);
    assert.ok((await runCommand(sandbox, 'cat', { stdin: bytes })).output.equals(bytes));
    assert.deepEqual(await run(sandbox, 'echo unread', bytes), [0, 'unread\n']);
    assert.deepEqual(await run(sandbox, 'cat', new Uint8Array()), [0, '']);
  },

  async 'gives no input and no terminal to a command that asks'(sandbox) {
    assert.deepEqual(await run(sandbox, 'cat; cat & wait; read -r line'), [1, '']);
    assert.notEqual((await run(sandbox, 'read -r password </dev/tty'))[0], 0);
    const job = await begin(sandbox, 'echo ready; read -r password </dev/tty', 'open');
    assert.notEqual(await job.exit, 0);
  },

  async 'keeps stdin open on request, for that command alone'(sandbox) {
    const job = await begin(sandbox, 'echo ready; read -r a; read -r b; echo "$b $a"', 'open');
    job.write('one\n');
    job.write('two\nunread\n');
    assert.equal(await job.exit, 0);
    assert.equal(job.output(), 'ready\ntwo one\n');
    job.write('late\n');
    const next = await begin(sandbox, 'echo ready; head -n 1', 'open');
    next.write('own\n');
    await next.exit;
    assert.equal(next.output(), 'ready\nown\n');
  },

  async 'keeps the output of concurrent commands apart'(sandbox) {
    const numbers = Array.from({ length: 40 }, (_, index) => index);
    const wait = `touch started-$n; until set -- started-*; [ $# = 40 ]; do sleep 0.1; done`;
    const results = await Promise.all(numbers.map((n) => run(sandbox, `n=${n}; echo $n; ${wait}; echo $n; exit $n`)));
    assert.deepEqual(
      results,
      numbers.map((n) => [n, `${n}\n${n}\n`]),
    );
  },

  async 'streams endless output until the command is killed'(sandbox) {
    const { overflowed, code } = await runCommand(sandbox, 'yes', { maxBytes: 1_000_000 });
    assert.deepEqual([overflowed, code], [true, 143]);
    assert.deepEqual(await run(sandbox, 'echo next'), [0, 'next\n']);
  },
};

const PROCESSES: Record<string, Check> = {
  async 'returns while a child holds the pipe, and lets that child go on printing'(sandbox) {
    const child = 'until [ -e go ]; do sleep 0.01; done; head -c 1000000 /dev/zero && touch done';
    assert.deepEqual(await run(sandbox, `{ ${child}; } & echo ok`), [0, 'ok\n']);
    assert.deepEqual(await run(sandbox, 'touch go; until [ -e done ]; do sleep 0.01; done; echo own'), [0, 'own\n']);
  },

  async 'kills a whole tree, by force if need be, and keeps what it printed'(sandbox, trial) {
    const [isHeld, isOtherHeld] = [trial.tether('tether'), trial.tether('other')];
    await begin(sandbox, 'exec 3>other; echo ready; sleep 600');
    const stubborn = quote('trap "" TERM; echo ready; sleep 600');
    const command = await begin(sandbox, `exec 3>tether; set -m; (bash -c ${stubborn}; :) | cat & wait`);
    assert.ok(isHeld());
    await command.kill();
    assert.deepEqual([isHeld(), isOtherHeld(), await command.exit], [false, true, 143]);
    assert.match(command.output(), /^ready\n/);
  },

  async 'lets a killed command clean up'(sandbox) {
    const command = await begin(
      sandbox,
      'trap "sleep 0.05; echo bye; exit 5" TERM; (echo ready; exec sleep 600) & wait',
    );
    await Promise.all([command.kill(), command.kill()]);
    assert.deepEqual([await command.exit, command.output()], [5, 'ready\nbye\n']);
    await command.kill();
  },

  async 'kills a command that has barely started, and what a finished one left'(sandbox, trial) {
    const early = await sandbox.exec('sleep 600', { onOutput: () => {} });
    await early.kill();
    assert.ok((await early.exit) > 128);
    const isHeld = trial.tether('tether');
    const finished = await begin(sandbox, 'exec 3>tether; sleep 600 & echo ready');
    await finished.exit;
    assert.ok(isHeld());
    await finished.kill();
    assert.ok(!isHeld());
  },

  async 'confines a signal to the process group of its command'(sandbox, trial) {
    const isHeld = trial.tether('tether');
    await begin(sandbox, 'exec 3>tether; echo ready; sleep 600');
    assert.equal((await run(sandbox, 'kill 0'))[0], 143);
    assert.equal((await run(sandbox, 'kill -9 0'))[0], 137);
    assert.ok(isHeld());
  },

  async 'ends every process on close, and starts afresh afterwards'(sandbox, trial) {
    const isHeld = trial.tether('tether');
    await run(sandbox, 'exec 3>tether; nohup sleep 600 >/dev/null 2>&1 &');
    const running = await begin(sandbox, 'exec 3>tether; echo ready; sleep 600');
    await sandbox.close();
    assert.ok(!isHeld());
    await assert.rejects(running.exit, { code: 'sandbox_died' });
    await running.kill();
    assert.deepEqual(await run(sandbox, 'echo again'), [0, 'again\n']);
  },
};

const SURROUNDINGS: Record<string, Check> = {
  async 'starts nothing before it is used'(sandbox, { dataDir }) {
    assert.match(sandbox.description, /\w/);
    assert.deepEqual(sandbox.takeNotices(), []);
    await sandbox.close();
    assert.ok(!fs.existsSync(dataDir));
  },

  async "finds programs in the user's order, and runs no profile"(_, trial) {
    const folders = [join(trial.workspace, 'venv/bin'), join(trial.home, 'tools')];
    for (const folder of folders) trial.write(join(folder, 'ls'), `#!/bin/sh\necho ${quote(folder)}`, 0o755);
    for (const name of ['.bashrc', '.bash_profile', '.profile']) trial.write(join(trial.home, name), 'echo profile');
    const BASH_ENV = trial.write(join(trial.workspace, 'env.sh'), 'echo profile');
    for (const order of [folders, folders.toReversed()]) {
      const sandbox = trial.open({ env: { PATH: `${order.join(':')}:${process.env.PATH}`, BASH_ENV } });
      assert.deepEqual(await run(sandbox, 'ls'), [0, `${order[0]}\n`]);
    }
  },

  async "passes on the user's variables, but no credential"(_, trial) {
    const secret = 'plain-words-as-key';
    const hidden = { A_API_KEY: 'leak', DB_PASSWORD: 'leak', DB: 'postgres://me:leak@db/x', NOTE: `a ${secret}` };
    const env = { ...hidden, SSH_AUTH_SOCK: '/leak', GREETING: 'a b\n$c', PAGER: 'less' };
    const sandbox = trial.open({ env, secrets: [secret] });
    assert.doesNotMatch((await run(sandbox, 'env'))[1], /leak|plain-words/);
    assert.deepEqual(await run(sandbox, 'echo "$GREETING $PAGER $NO_COLOR"'), [0, 'a b\n$c cat 1\n']);
  },

  async 'provides ripgrep'(sandbox, trial) {
    trial.write(join(trial.workspace, 'a.txt'), 'needle\n');
    assert.deepEqual(await run(sandbox, '"$HAMES_RG" needle . && rg -l needle .'), [0, './a.txt:needle\n./a.txt\n']);
  },

  async 'lets commands and file tools write the workspace and added folders'(_, trial) {
    const added = join(trial.root, 'added');
    fs.mkdirSync(added);
    const sandbox = trial.open({ addDirs: [added] });
    for (const path of [join(trial.workspace, 'new'), join(added, 'new')]) {
      assert.equal(sandbox.refusal(path, 'write') ?? sandbox.refusal(path, 'read'), undefined);
      await run(sandbox, `echo text >${quote(path)}`);
      assert.equal(fs.readFileSync(path, 'utf8'), 'text\n');
    }
  },

  async 'keeps text outside the workspace, for this session now and later'(sandbox, trial) {
    const paths = [await sandbox.keep('early.log', 'one\n')];
    await sandbox.start();
    paths.push(await sandbox.keep('../../late name', 'two\n'));
    const script = `cat ${paths.map(quote).join(' ')}`;
    assert.deepEqual(await run(sandbox, script), [0, 'one\ntwo\n']);
    await sandbox.close();
    await trial.open({ sessionId: 'other' }).keep('early.log', 'other\n');
    assert.deepEqual(await run(trial.open(), script), [0, 'one\ntwo\n']);
    for (const path of paths) assert.equal(sandbox.refusal(path, 'read'), undefined);
    assert.deepEqual(fs.readdirSync(trial.workspace), []);
  },

  async 'runs nothing while the workspace is gone, and says when it was replaced'(sandbox, { workspace }) {
    await sandbox.start();
    fs.renameSync(workspace, `${workspace}.old`);
    await assert.rejects(run(sandbox, 'touch lost'), { code: 'workspace_missing' });
    await assert.rejects(sandbox.start(), { code: 'workspace_missing' });
    for (const name of ['first', 'second']) {
      fs.rmSync(workspace, { recursive: true, force: true });
      fs.mkdirSync(workspace);
      await run(sandbox, `touch ${name}`);
      assert.deepEqual(fs.readdirSync(workspace), [name]);
      assert.equal(sandbox.takeNotices().length, 1);
    }
    assert.deepEqual([sandbox.takeNotices(), fs.readdirSync(`${workspace}.old`)], [[], []]);
  },
};

/**
 * What every sandbox promises. How much it confines, beyond a policy's limits, is each one's own matter. Some cases wait out the two seconds
 * between SIGTERM and SIGKILL.
 *
 * @example
 * for (const { name, run } of sandboxSuite(mySandbox)) test(name, run);
 */
export function sandboxSuite(factory: SandboxFactory): ConformanceCase[] {
  return Object.entries({ ...SHELL, ...PROCESSES, ...SURROUNDINGS, ...POLICY, ...CONFINEMENT }).map(
    ([name, check]) => ({
      name,
      async run(): Promise<void> {
        const trial = new SandboxTrial(factory);
        try {
          const sandbox = trial.open();
          if (sandbox.confines || !(name in CONFINEMENT)) await check(sandbox, trial);
        } finally {
          await trial.close();
        }
      },
    }),
  );
}
