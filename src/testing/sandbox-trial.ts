import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { attempt } from '../sandbox/paths.ts';
import type { SandboxPolicy } from '../sandbox/policy.ts';
import { runCommand } from '../sandbox/run.ts';
import type { Command, ExecOptions, Sandbox, SandboxFactory, SandboxOptions } from '../sandbox/sandbox.ts';

export type Check = (sandbox: Sandbox, trial: SandboxTrial) => Promise<void>;

/** A temporary workspace, home and data folder, and the sandboxes opened on them. */
export class SandboxTrial {
  readonly root: string = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'hames-sandbox-')));
  readonly home: string = join(this.root, 'home');
  readonly workspace: string = join(this.home, 'my project');
  readonly dataDir: string = join(this.home, '.local/share/hames');
  /** What its sandboxes are told before each command. */
  policy: SandboxPolicy = {};
  readonly #factory: SandboxFactory;
  readonly #sandboxes: Sandbox[] = [];
  readonly #fds: number[] = [];

  constructor(factory: SandboxFactory) {
    this.#factory = factory;
    fs.mkdirSync(this.workspace, { recursive: true });
  }

  /** `env` is added to a bare `HOME` and `PATH`. */
  options({ env, ...rest }: Partial<SandboxOptions> = {}): SandboxOptions {
    const { workspace, dataDir, home } = this;
    const policy = async (): Promise<SandboxPolicy> => this.policy;
    const defaults = { workspace, dataDir, sessionId: 'session', addDirs: [], secrets: [], policy };
    return { ...defaults, env: { HOME: home, PATH: process.env.PATH, ...env }, ...rest };
  }

  open(options?: Partial<SandboxOptions>): Sandbox {
    const sandbox = this.#factory(this.options(options));
    this.#sandboxes.push(sandbox);
    return sandbox;
  }

  /** Writes a file, and the folders above it. */
  write(path: string, text: string, mode: number = 0o644): string {
    fs.mkdirSync(join(path, '..'), { recursive: true });
    fs.writeFileSync(path, text, { mode });
    return path;
  }

  /** Makes a FIFO in the workspace. The function returned tells whether any process has it open for writing. */
  tether(name: string): () => boolean {
    execFileSync('mkfifo', [join(this.workspace, name)]);
    const fd = fs.openSync(join(this.workspace, name), fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
    this.#fds.push(fd);
    return (): boolean => {
      try {
        return fs.readSync(fd, Buffer.alloc(1)) > 0;
      } catch (error) {
        return (error as NodeJS.ErrnoException).code === 'EAGAIN';
      }
    };
  }

  async close(): Promise<void> {
    await Promise.all(this.#sandboxes.map((sandbox) => sandbox.close()));
    for (const fd of this.#fds) fs.closeSync(fd);
    fs.rmSync(this.root, { recursive: true, force: true });
  }
}

export async function run(sandbox: Sandbox, script: string, stdin?: Uint8Array): Promise<[number, string]> {
  const { code, output } = await runCommand(sandbox, script, { stdin });
  return [code, output.toString()];
}

export async function until(condition: () => boolean): Promise<void> {
  const deadline = Date.now() + 60_000;
  while (!condition()) {
    assert.ok(Date.now() < deadline, `Gave up waiting for ${String(condition)}`);
    await sleep(5);
  }
}

/** Starts a command, and waits until it has printed `ready`. */
export async function begin(
  sandbox: Sandbox,
  script: string,
  stdin?: ExecOptions['stdin'],
): Promise<Command & { output: () => string }> {
  let output = '';
  const command = await sandbox.exec(script, { stdin, onOutput: (chunk) => void (output += chunk.toString()) });
  await until(() => output.includes('ready'));
  return { exit: command.exit, write: (text) => command.write(text), kill: () => command.kill(), output: () => output };
}

/** The processes that this one started. Linux only. */
export function children(): { pid: number; args: string }[] {
  const read = (pid: string, name: string): string =>
    attempt(() => fs.readFileSync(`/proc/${pid}/${name}`, 'utf8')) ?? '';
  return fs
    .readdirSync('/proc')
    .filter((pid) => /^\d+$/.test(pid) && read(pid, 'status').includes(`\nPPid:\t${process.pid}\n`))
    .map((pid) => ({ pid: Number(pid), args: read(pid, 'cmdline') }));
}
