import type { Extension } from '../../harness/extension.ts';

export const checkpoints: Extension = { name: 'checkpoints', attach: () => ({}) };
