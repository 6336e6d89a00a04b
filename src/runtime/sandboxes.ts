import { HamesError } from '../protocol/errors.ts';
import type { SandboxChoice } from '../protocol/settings.ts';
import { bubblewrapSandbox } from '../sandbox/bubblewrap.ts';
import { noSandbox } from '../sandbox/none.ts';
import type { SandboxFactory } from '../sandbox/sandbox.ts';

/** The sandbox of that name, or by default the system's own. */
export async function sandboxFactory(choice: SandboxChoice = 'bubblewrap'): Promise<SandboxFactory> {
  if (choice === 'bubblewrap') return bubblewrapSandbox;
  if (choice === 'none') return noSandbox;
  throw new HamesError(
    'invalid_option',
    `There is no sandbox called ${JSON.stringify(choice)}. Use bubblewrap or none.`,
  );
}
