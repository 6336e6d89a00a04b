import type { Extension } from '../../harness/extension.ts';

export const secrets: Extension = { name: 'secrets', attach: () => ({}) };
