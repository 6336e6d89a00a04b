import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** The root of the repository that holds a folder, or else that folder. */
export function topOf(start: string): string {
  for (let folder = start; ; folder = dirname(folder)) {
    if (existsSync(join(folder, '.git'))) return folder;
    if (folder === '/') return start;
  }
}
