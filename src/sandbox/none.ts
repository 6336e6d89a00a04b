import { LocalSandbox } from './local.ts';
import type { Sandbox, SandboxFactory, SandboxOptions } from './sandbox.ts';

/** Runs commands with all the user's rights. It still keeps credentials out of their environment, and ends them. */
export const noSandbox: SandboxFactory = (options: SandboxOptions): Sandbox =>
  new LocalSandbox(options, {
    description: "There is no sandbox: commands reach the user's real files and the network.",
    confines: false,
    refusal: () => undefined,
    keptPath: (path) => path,
    prepare: async ({ control }) => (await import('./none-launch.ts')).prepareUnconfined(options, control),
  });
