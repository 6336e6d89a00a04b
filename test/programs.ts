import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { searchPath } from '../src/sandbox/environment.ts';
import { attempt } from '../src/sandbox/paths.ts';

const GIT_PROGRAMS = attempt(() => execFileSync('git', ['--exec-path'], { encoding: 'utf8' }).trim());

/** Whether these programs are on PATH or among git's own. A test that needs one is skipped without it. */
export function has(...programs: string[]): boolean {
  const folders = [searchPath(process.env), GIT_PROGRAMS ?? []].flat();
  return programs.every((program) => folders.some((folder) => existsSync(`${folder}/${program}`)));
}
