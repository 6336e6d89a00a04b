import type { Extension } from '../../harness/extension.ts';

export const commandHooks: Extension = { name: 'command-hooks', attach: () => ({}) };
