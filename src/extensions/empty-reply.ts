import type { Extension, Hooks, SessionContext } from '../harness/extension.ts';
import type { Turn } from '../harness/turn.ts';
import type { Ending, SessionEvent } from '../protocol/events.ts';
import { isBlank, textOf } from '../protocol/text.ts';

/** Asks once for an answer when the model stops without one. A turn in which it never says a word has failed. */
export const emptyReply: Extension = {
  name: 'empty-reply',
  attach(session: SessionContext): Hooks {
    let empty = false;
    let asked = false;
    return {
      onEvent(event: SessionEvent): void {
        if (event.type === 'reply') empty = isBlank(textOf(event.content));
        if (event.type === 'turn_start' || (event.type === 'reply' && !empty)) asked = false;
        if (event.type === 'note' && event.source === 'empty-reply') asked = true;
      },
      async beforeStop({ history, tally }: Turn): Promise<Ending | undefined> {
        if (!empty || history.needsReply) return undefined;
        if (!asked)
          await session.append({
            type: 'note',
            source: 'empty-reply',
            text: 'Your reply was empty. Go on, or give your answer.',
          });
        else if (isBlank(tally.text))
          return {
            stopReason: 'failed',
            code: 'model_failed',
            reason: 'The model gave no answer, though asked again.',
          };
        return undefined;
      },
    };
  },
};
