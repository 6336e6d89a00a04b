import type { Extension, Hooks, SessionContext } from '../harness/extension.ts';
import type { Ending, SessionEvent } from '../protocol/events.ts';

const MOST_IN_A_ROW = 4;

/** Has the model go on after a reply that met the output limit, a bounded number of times. */
export const outputLimit: Extension = {
  name: 'output-limit',
  attach(session: SessionContext): Hooks {
    let inARow = 0;
    let untold = false;
    return {
      onEvent(event: SessionEvent): void {
        if (event.type === 'turn_start') inARow = 0;
        if (event.type === 'input' || (event.type === 'note' && event.source === 'output-limit')) untold = false;
        if (event.type !== 'reply') return;
        inARow = event.finish === 'length' ? inARow + 1 : 0;
        // A cut call has a result of its own that says so.
        untold = event.finish === 'length' && event.content.every((block) => block.type !== 'call');
      },
      async beforeStep(): Promise<Ending | undefined> {
        if (inARow >= MOST_IN_A_ROW) {
          const reason = `${inARow} replies in a row met the model's output limit. Ask for less at a time.`;
          return { stopReason: 'failed', code: 'model_failed', reason };
        }
        const text = 'Your reply met the output limit. Go on from the very point where it was cut, repeating nothing.';
        if (untold) await session.append({ type: 'note', source: 'output-limit', text });
        return undefined;
      },
    };
  },
};
