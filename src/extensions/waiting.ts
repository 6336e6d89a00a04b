import type { Extension } from '../harness/extension.ts';
import { WAITING } from '../harness/stop.ts';
import type { Turn } from '../harness/turn.ts';
import type { Ending } from '../protocol/events.ts';

/** Ends a turn as `waiting` when a question that is not about a call is open: at once, or when the model stops. */
export const waiting: Extension = {
  name: 'waiting',
  attach: () => ({
    beforeStep: ({ approvals }: Turn): Ending | undefined =>
      approvals.waiting.some(({ waits }) => waits === 'now') ? WAITING : undefined,
    beforeStop: ({ approvals, history }: Turn): Ending | undefined =>
      approvals.waiting.length > 0 && !history.needsReply ? WAITING : undefined,
  }),
};
