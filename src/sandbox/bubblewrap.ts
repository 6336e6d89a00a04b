import { basename } from 'node:path';
import type { Launch, LaunchContext } from './instance.ts';
import { LocalSandbox } from './local.ts';
import { INSIDE } from './mounts.ts';
import { homeOf, makePlan, type Plan } from './plan.ts';
import { refusalOf } from './refusal.ts';
import type { Sandbox, SandboxFactory, SandboxOptions } from './sandbox.ts';

const NETWORK = 'They reach only hosts that the user grants (localhost is their own).';
const HOME_AS_WORKSPACE =
  'The workspace is the home folder, so its dot entries are hidden, and it is read-only unless writes ask first. The user can grant folders with --add-dir.';

/** Linux's default sandbox: one bubblewrap for the session, started on first use. */
export const bubblewrapSandbox: SandboxFactory = (options: SandboxOptions): Sandbox => {
  const { workspace, addDirs } = options;
  const startsInHome = workspace === homeOf(options.env);
  const writable = [...(startsInHome ? [] : ['the workspace']), ...addDirs, 'a private /tmp'].join(', ');
  let plan: Plan | undefined;
  let first: Plan | undefined;

  async function prepare(context: LaunchContext): Promise<Launch> {
    const { prepareBubblewrap } = await import('./bubblewrap-launch.ts');
    plan = makePlan(options, first, context.policy);
    first ??= plan;
    // The description is made without a look at the disk, so it misses a home that is reached through a link.
    if (workspace === plan.home && !startsInHome) context.notify(HOME_AS_WORKSPACE);
    for (const folder of plan.missing) context.notify(`The added folder ${folder} is gone, so commands cannot use it.`);
    return prepareBubblewrap(plan, options, context);
  }

  return new LocalSandbox(options, {
    description: startsInHome
      ? `Commands run in a sandbox, and by default can write ${writable}. ${NETWORK} ${HOME_AS_WORKSPACE}`
      : `Commands run in a sandbox, and by default can write ${writable} and a private home. System folders are read-only, and the user's other files are hidden. ${NETWORK}`,
    confines: true,
    hasOwnLoopback: true,
    refusal: (path, access) => refusalOf((plan ??= makePlan(options)), workspace, path, access),
    keptPath: (path) => `${INSIDE}/kept/${basename(path)}`,
    prepare,
  });
};
