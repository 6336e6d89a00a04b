import type { Extension } from '../../harness/extension.ts';

export const permissions: Extension = { name: 'permissions', attach: () => ({}) };
