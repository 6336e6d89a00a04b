import { execFile } from 'node:child_process';
import { constants } from 'node:fs';
import { HamesError } from '../protocol/errors.ts';
import { searchPath, type Environment } from './environment.ts';
import { canAccess, entryAt, trustedRoute, type Controlled } from './paths.ts';

/** The programs that hames runs outside the sandbox. None comes from a place that commands can write. */
export class HostPrograms {
  readonly #folders: string[];
  readonly #controlled: Controlled;

  constructor(env: NodeJS.ProcessEnv, controlled: Controlled) {
    // npm puts these first on PATH, and any project's dependencies can fill them.
    this.#folders = searchPath(env).filter((folder) => !folder.includes('/node_modules/.bin'));
    this.#controlled = controlled;
  }

  /** The first program of this name on PATH, or else in `more`. */
  find(name: string, more: readonly string[] = []): string | undefined {
    return [...this.#folders, ...more]
      .map((folder) => `${folder}/${name}`)
      .find((path) => {
        const found = entryAt(path) && trustedRoute(path, this.#controlled);
        return found && entryAt(found.real)?.isFile() && canAccess(path, constants.X_OK);
      });
  }

  /** A program that every system has, whatever PATH says. */
  require(name: string): string {
    const path = this.find(name, ['/usr/bin', '/bin']);
    if (path) return path;
    throw new HamesError(
      'sandbox_unavailable',
      `Commands cannot run: ${name} is not on PATH, outside the folders that they can write. Install it.`,
    );
  }

  /** Resolves to the program's stdout. It gets no variables but `env`, as the user's may name code to load. */
  run(
    name: string,
    args: string[],
    options: { cwd?: string; env?: Environment; timeout?: number } = {},
  ): Promise<string> {
    return new Promise((resolve, reject) => {
      execFile(this.require(name), args, { cwd: '/', env: {}, ...options }, (error, stdout) =>
        error ? reject(error) : resolve(stdout),
      );
    });
  }
}

/** The ripgrep that comes with hames, unless npm was told to leave optional packages out. */
export function bundledRipgrep(): Promise<string | undefined> {
  return import('@vscode/ripgrep').then(
    ({ rgPath }) => rgPath,
    () => undefined,
  );
}
