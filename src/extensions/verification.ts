import type { Extension, Hooks, SessionContext } from '../harness/extension.ts';
import type { EventOf, SessionEvent } from '../protocol/events.ts';
import { clip } from '../protocol/text.ts';
import { type TodoItem, todosOf } from '../tools/todo.ts';

const REMINDER =
  'Before you finish, check your changes against the request by running something, and mend what fails. ' +
  'Then give your whole final answer, saying what you could not check.';

/**
 * Reminds a model that stops after changing files to check its work, once for each request of the user's. It stays
 * quiet if a command succeeded after the last change and no todo is open.
 */
export const verification: Extension = {
  name: 'verification',
  attach(session: SessionContext): Hooks {
    let todos: TodoItem[] = [];
    let reminded = false;
    /** Positions in the log; 0 for never. */
    let [step, wrote, commandsChanged, succeeded, succeededInStep] = [0, 0, 0, 0, 0];
    /** What file tools wrote since the last scan; any other change is a command's, at some point in its step. */
    const written = new Set<string>();

    function onResult({ seq, data }: EventOf<'tool_result'>): void {
      if (data?.exit === 0) [succeeded, succeededInStep] = [seq, step];
      if (!data?.wrote) return;
      wrote = seq;
      written.add(data.path as string);
    }

    function onChanges(event: EventOf<'files_changed'>): void {
      const paths = [...event.added, ...event.modified, ...event.removed];
      const explained = (path: string): boolean =>
        written.has(`${session.sandbox?.workspace}/${path}`) || path.endsWith('/');
      if (event.removed.length > 0 || !paths.every(explained)) commandsChanged = event.step;
      written.clear();
    }

    return {
      onEvent(event: SessionEvent): void {
        todos = todosOf(event) ?? todos;
        if (event.type === 'input') [reminded, wrote, commandsChanged] = [false, 0, 0];
        else if (event.type === 'step_start') step = event.seq;
        else if (event.type === 'tool_result') onResult(event);
        else if (event.type === 'files_changed') onChanges(event);
        else if (event.type === 'note' && event.source === 'verification') reminded = true;
      },
      async beforeStop(): Promise<void> {
        if (reminded || wrote + commandsChanged === 0) return;
        const open = todos.filter(({ status }) => status !== 'done').map(({ text }) => `\n- ${text}`);
        if (succeeded > wrote && succeededInStep > commandsChanged && open.length === 0) return;
        const text = open.length > 0 ? `${REMINDER} Still open:${clip(open.join(''), 2000)}` : REMINDER;
        await session.append({ type: 'note', source: 'verification', text });
      },
    };
  },
};
