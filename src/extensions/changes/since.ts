import type { Stats } from 'node:fs';
import { clip } from '../../protocol/text.ts';
import { changedSince, look, rawPath, shownPath, type RawPath } from './disk.ts';
import { isHomeOrRoot, SKIPPED } from './skipped.ts';
import { Tree, type Change } from './tree.ts';

const MOST_PATHS = 30;
const TOO_LARGE = 'The workspace is too large to tell which files changed meanwhile.';

/** Paths for a model to read, however many there are. */
export class List {
  count = 0;
  readonly #paths: string[] = [];

  add(path: RawPath): void {
    if (this.count++ < MOST_PATHS) this.#paths.push(JSON.stringify(clip(shownPath(path), 150)));
  }

  line(title: string): string {
    const more = this.count > MOST_PATHS ? `, and ${this.count - MOST_PATHS} more` : '';
    return this.count === 0 ? '' : `${title}: ${this.#paths.join(', ')}${more}.\n`;
  }
}

/** Tells a model what changed from `time` on. With no earlier scan to compare with, it goes by each entry's ctime. */
export async function changesSince(workspace: string, time: number): Promise<string> {
  if (isHomeOrRoot(workspace)) return TOO_LARGE;
  const [files, folders] = [new List(), new List()];
  const note = (path: RawPath, stats: Stats | undefined | null): void => {
    if (stats && changedSince(stats, time)) (stats.isDirectory() ? folders : files).add(path);
  };
  note('./', look(rawPath(workspace)));
  const end = await new Tree(workspace).scan({ onChange: ({ path, stats }: Change): void => note(path, stats) });
  if (end !== 'done') return TOO_LARGE;
  const found =
    files.line('Files created, changed or renamed since about when it began, by it or anything else') +
    folders.line('Folders that are new, or gained or lost entries');
  const nothing = 'Nothing in the workspace has changed since it began.\n';
  return `${found || nothing}Not looked at: ${SKIPPED}, and anything outside the workspace.`;
}
