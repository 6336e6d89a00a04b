import { plural } from '../../protocol/text.ts';
import type { LeftFile, UndoneFile, UndoOptions, UndoResult } from '../../runtime/index.ts';

const MOST_FILES = 40;
const MOST_LINES = 30;

/** Indented, so that nothing in a file can pass for a line of the report. */
function entry(title: string, path: string, rest: string = '', diff: string = ''): string {
  const lines = diff.split('\n').slice(0, -1);
  const shown =
    lines.length > MOST_LINES
      ? [...lines.slice(0, MOST_LINES), `… ${plural(lines.length - MOST_LINES, 'more line')}`]
      : lines;
  return `  ${title.padEnd(8)} ${path.replaceAll('\n', '\\n')}${rest}\n${shown.map((line) => `      ${line.slice(0, 300)}\n`).join('')}`;
}

function section<Item>(
  title: string,
  items: readonly Item[],
  show: (item: Item) => string,
  advice: string = '',
): string {
  if (items.length === 0) return '';
  const more = items.length > MOST_FILES ? `  and ${items.length - MOST_FILES} more; --json lists all\n` : '';
  return `${title}\n${items.slice(0, MOST_FILES).map(show).join('')}${more}${advice}`;
}

/** Nothing in the workspace was left. Added folders are listed whether or not the agent wrote there. */
export function isComplete({ conflicts, uncovered }: UndoResult): boolean {
  return conflicts.length === 0 && uncovered.every(({ path }) => path.startsWith('/'));
}

/** Ends a sentence that says there is nothing: the user may have meant another session. */
export function inSession(id: string): string {
  return `in session ${id}. To pick another, give an id from \`hames sessions\`.`;
}

/** What an undo did, or would do. `id` follows `hames undo` in advice, where it is not the latest session's. */
export function describeUndo(
  result: UndoResult,
  { dryRun, redo, force }: UndoOptions,
  id: string = '',
  session?: string,
): string {
  const { subject, files, conflicts, uncovered, notes = [] } = result;
  const done = ({ action, path, diff }: UndoneFile): string => entry(action, path, '', diff);
  const left = ({ path, reason, diff }: LeftFile): string => entry('left', path, `: ${reason}`, diff);
  const isHeld = !redo && !force && uncovered.some(({ path }) => !/^\.?\//.test(path));
  const advice = 'Run this again with --force to remove what is new and go on, or with --keep PATH to keep it.\n';
  const gaps =
    section('Not covered:', uncovered, left, isHeld ? advice : '') +
    notes.map((note) => `${note.replaceAll('\n', '\\n')}\n`).join('');
  if (!subject && redo) return 'There is nothing to redo.\n';
  if (!subject)
    return isComplete(result) ? `There is nothing to undo${session ? ` ${inSession(session)}` : '.'}\n${gaps}` : gaps;
  const [sure, unsure] = [files.filter(({ uncertain }) => !uncertain), files.filter(({ uncertain }) => uncertain)];
  const title = `${dryRun ? 'This would take' : 'Took'} back ${subject}`;
  return [
    files.length === 0 ? `No file ${dryRun ? 'would change' : 'was changed'} to take back ${subject}.\n` : '',
    section(`${title}:`, sure, done) || (unsure.length > 0 ? `${title}.\n` : ''),
    section(
      'These changed while a command ran, so a save of yours could be among them:',
      unsure,
      done,
      `To keep one${dryRun ? '' : ', redo first, then'}: hames undo${id} --keep PATH\n`,
    ),
    section(
      'Conflicts:',
      conflicts,
      left,
      'Run this again with --force to discard your side, or with --keep PATH to keep it.\n',
    ),
    gaps,
    files.length > 0 && !dryRun && !redo ? `To take this back: hames undo${id} --redo\n` : '',
  ].join('');
}
