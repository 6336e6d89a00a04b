import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';
import type { Socket } from 'node:net';
import { holdsSecret } from '../credentials.ts';
import { attempt, entryAt } from '../paths.ts';
import type { SandboxOptions } from '../sandbox.ts';

/** The far side takes two seconds to end a stubborn command. */
const GRACE_SECONDS = 5;

/** A transport that is still connecting does not read its input, and so would not notice that hames is gone. */
const WATCHDOG = `{
  read -r _ <&3
  PATH=/usr/bin:/bin:$PATH tenths=0
  while kill -0 $$ && [ $((tenths += 1)) -le ${GRACE_SECONDS * 10} ]; do sleep 0.1; done
  kill -9 0
} >/dev/null 2>&1 & exec 3<&-`;

/** The user's command line, running on this machine. It has no terminal, so it cannot wait for a password. */
export class Transport {
  /** Resolves once it has exited. It keeps no process alive. */
  readonly ended: Promise<void>;
  readonly #child: ChildProcessWithoutNullStreams;
  #stderr = '';
  #isKilled = false;

  constructor(shell: string, { env, secrets, workspace }: SandboxOptions, onData: (chunk: Buffer) => void) {
    const kept = Object.entries(env).filter(([, value]) => !holdsSecret(value ?? '', secrets));
    const child = (this.#child = spawn('/bin/sh', ['-c', `${WATCHDOG}; ${shell}`], {
      cwd: entryAt(workspace)?.isDirectory() ? workspace : '/',
      env: { ...Object.fromEntries(kept), SSH_ASKPASS_REQUIRE: 'never' },
      detached: true,
      stdio: ['pipe', 'pipe', 'pipe', 'pipe'],
    }));
    child.stdout.on('data', onData);
    child.stderr.setEncoding('utf8').on('data', (text: string) => (this.#stderr = (this.#stderr + text).slice(-2000)));
    child.unref();
    for (const stream of child.stdio) (stream as Socket).on('error', () => {}).unref();

    this.ended = new Promise<void>((resolve) => {
      child.on('close', () => resolve());
      child.on('error', (error) => ((this.#stderr += error.message), resolve()));
      child.on('exit', () => {
        // The watchdog is still in the group, so its number is no other's.
        this.kill();
        // What it printed is read by then. A process that left the group, as ssh's master does, may hold the pipes.
        setTimeout(resolve, 200).unref();
      });
    }).then(() => {
      for (const stream of child.stdio) stream?.destroy();
    });
  }

  /** The end of what it printed there. */
  get stderr(): string {
    return this.#stderr;
  }

  write(data: string | Uint8Array): void {
    this.#child.stdin.write(data);
  }

  /** Tells the far side to end everything. */
  end(): void {
    this.#child.stdin.end();
  }

  kill(): void {
    const { pid, stdin } = this.#child;
    stdin.destroy();
    if (pid && !this.#isKilled) attempt(() => process.kill(-pid, 'SIGKILL'));
    this.#isKilled = true;
  }
}
