import { HamesError } from '../protocol/errors.ts';
import type { SandboxChoice } from '../protocol/settings.ts';
import { bubblewrapSandbox } from '../sandbox/bubblewrap.ts';
import { noSandbox } from '../sandbox/none.ts';
import type { SandboxFactory } from '../sandbox/sandbox.ts';

export const SYSTEM_SANDBOX: 'seatbelt' | 'bubblewrap' = process.platform === 'darwin' ? 'seatbelt' : 'bubblewrap';

/** The sandbox of that name, or by default the system's own. */
export async function sandboxFactory(choice: SandboxChoice = SYSTEM_SANDBOX): Promise<SandboxFactory> {
  if (choice === 'bubblewrap') return bubblewrapSandbox;
  if (choice === 'none') return noSandbox;
  if (choice === 'seatbelt') return (await import('./other-sandboxes.ts')).seatbeltSandbox;
  if (choice && typeof choice === 'object') return (await import('./other-sandboxes.ts')).remoteSandbox(choice);
  throw new HamesError(
    'invalid_option',
    `There is no sandbox called ${JSON.stringify(choice)}. Use bubblewrap, seatbelt or none.`,
  );
}
