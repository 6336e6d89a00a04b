import { homeOf } from './home.ts';
import type { LaunchContext } from './instance.ts';
import { makePlan, type Plan } from './plan.ts';
import type { SandboxOptions } from './sandbox.ts';

const HOME_AS_WORKSPACE =
  'The workspace is the home folder, so its dot entries are hidden, and it is read-only unless writes ask first. The user can grant folders with --add-dir.';

/** One session's plans, and what the model is told of them. */
export class Planner {
  readonly #options: SandboxOptions;
  readonly #startsInHome: boolean;
  #plan: Plan | undefined;
  #first: Plan | undefined;

  constructor(options: SandboxOptions) {
    this.#options = options;
    this.#startsInHome = options.workspace === homeOf(options.env);
  }

  get current(): Plan {
    return (this.#plan ??= makePlan(this.#options));
  }

  /** The plan for a launch. */
  next(context: LaunchContext): Plan {
    const plan = (this.#plan = makePlan(this.#options, this.#first, context.policy));
    this.#first ??= plan;
    // The description is made without a look at the disk, so it misses a home that is reached through a link.
    if (this.#options.workspace === plan.home && !this.#startsInHome) context.notify(HOME_AS_WORKSPACE);
    for (const folder of plan.missing) context.notify(`The added folder ${folder} is gone, so commands cannot use it.`);
    return plan;
  }

  /** `tmp` is what commands call their temporary folder, and `network` a sentence on what they reach. */
  describe(tmp: string, network: string): string {
    const writable = [...(this.#startsInHome ? [] : ['the workspace']), ...this.#options.addDirs, `a private ${tmp}`];
    const start = `Commands run in a sandbox, and by default can write ${writable.join(', ')}`;
    return this.#startsInHome
      ? `${start}. ${network} ${HOME_AS_WORKSPACE}`
      : `${start} and a private home; the user sees neither of those two. Their other files are hidden. ${network}`;
  }
}
