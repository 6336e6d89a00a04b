import type { Extension } from '../../harness/extension.ts';

export const network: Extension = { name: 'network', attach: () => ({}) };
