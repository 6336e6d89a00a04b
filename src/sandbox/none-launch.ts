import { spawn, type ChildProcess } from 'node:child_process';
import { HamesError } from '../protocol/errors.ts';
import { commandEnvironment } from './environment.ts';
import type { Launch } from './instance.ts';
import { bundledRipgrep, HostPrograms } from './programs.ts';
import type { SandboxOptions } from './sandbox.ts';

export async function prepareUnconfined(options: SandboxOptions, control: string): Promise<Launch> {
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
