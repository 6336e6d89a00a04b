import { watch, type FSWatcher } from 'node:fs';
import { posix } from 'node:path';
import { look, nativePath, type RawPath } from '../changes/disk.ts';
import type { Survey } from './survey.ts';

/** The kernel's watches are shared with the user's editor. What is not watched is still checked after each call. */
const MOST_WATCHED = 512;

/** Watches the folders that hold protected paths. It never keeps the process alive. */
export class Watchers {
  readonly #onChange: () => void;
  /** By path and identity, since a watch stays with a folder that is moved or replaced. */
  readonly #open = new Map<string, FSWatcher | undefined>();
  #survey: Survey | undefined;

  constructor(onChange: () => void) {
    this.#onChange = onChange;
  }

  follow(survey: Survey | undefined): void {
    this.#survey = survey;
    const folders = new Set(survey?.listed);
    for (const path of survey?.spots.keys() ?? []) folders.add(posix.dirname(path));
    const wanted = new Map<string, RawPath>();
    for (const folder of folders) {
      const stats = survey?.spots.has(folder) ? survey.spots.get(folder)!.stats : look(folder);
      if (stats?.isDirectory() && wanted.size < MOST_WATCHED)
        wanted.set(`${stats.ino} ${stats.birthtimeMs} ${folder}`, folder);
    }
    for (const [key, watcher] of this.#open) {
      if (wanted.delete(key)) continue;
      watcher?.close();
      this.#open.delete(key);
    }
    for (const [key, folder] of wanted) this.#open.set(key, this.#watch(folder));
    // Something may have happened between the survey and a new watch.
    if (wanted.size > 0) this.#onChange();
  }

  #watch(folder: RawPath): FSWatcher | undefined {
    const onEvent = (_type: string, name: RawPath | null): void => {
      const matters = name === null || this.#survey?.listed.has(folder) || this.#survey?.spots.has(`${folder}/${name}`);
      if (matters) this.#onChange();
    };
    try {
      return watch(nativePath(folder), { persistent: false, encoding: 'latin1' }, onEvent).on('error', this.#onChange);
    } catch {
      return undefined;
    }
  }
}
