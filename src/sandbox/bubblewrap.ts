import { basename } from 'node:path';
import type { Launch } from './instance.ts';
import { LocalSandbox } from './local.ts';
import { INSIDE } from './mounts.ts';
import { Planner } from './planner.ts';
import { refusalOf } from './refusal.ts';
import type { Sandbox, SandboxFactory, SandboxOptions } from './sandbox.ts';

/** Linux's default sandbox: one bubblewrap for the session, started on first use. */
export const bubblewrapSandbox: SandboxFactory = (options: SandboxOptions): Sandbox => {
  const planner = new Planner(options);
  return new LocalSandbox(options, {
    description: planner.describe('/tmp', 'They reach only hosts that the user grants (localhost is their own).'),
    confines: true,
    hasOwnLoopback: true,
    refusal: (path, access) => refusalOf(planner.current, options.workspace, path, access),
    keptPath: (path) => `${INSIDE}/kept/${basename(path)}`,
    async prepare(context): Promise<Launch> {
      const { prepareBubblewrap } = await import('./bubblewrap-launch.ts');
      return prepareBubblewrap(planner.next(context), options, context);
    },
  });
};
