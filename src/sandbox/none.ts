import type { ChildProcess } from 'node:child_process';
import { HamesError } from '../protocol/errors.ts';
import type { Launch } from './instance.ts';
import { LocalSandbox } from './local.ts';
import type { Sandbox, SandboxFactory, SandboxOptions } from './sandbox.ts';

/** Runs commands with all the user's rights. It still keeps credentials out of their environment, and ends them. */
export const noSandbox: SandboxFactory = (options: SandboxOptions): Sandbox =>
  new LocalSandbox(options, {
    description: "There is no sandbox: commands reach the user's real files and the network.",
    confines: false,
    refusal: () => undefined,
    keptPath: (path) => path,
    prepare: ({ control }) => prepare(options, control),
  });

async function prepare(options: SandboxOptions, control: string): Promise<Launch> {
  const { spawn } = await import('node:child_process');
  const { commandEnvironment } = await import('./environment.ts');
  const { bundledRipgrep, HostPrograms } = await import('./programs.ts');
  const programs = new HostPrograms(options.env, () => false);
  const bash = programs.require('bash');
  const env = commandEnvironment(options.env, options.secrets, await bundledRipgrep());
  return {
    control,
    programs,
    leavesOrphans: true,
    spawn: (args): ChildProcess => spawn(bash, args, { cwd: '/', env, detached: true }),
    explain: (stderr) => new HamesError('sandbox_unavailable', `${bash} did not start: ${stderr}. Reinstall bash.`),
  };
}
