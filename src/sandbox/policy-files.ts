import { mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { HamesError } from '../protocol/errors.ts';
import type { SandboxPolicy } from './policy.ts';

export function pathOfFile(folder: string, name: string): string {
  const path = join(folder, name);
  if (path.startsWith(`${folder}/`)) return path;
  throw new HamesError('invalid_option', `A sandbox policy's file must lie in its folder, unlike ${name}.`);
}

/** A policy's files, in a folder of this machine that commands cannot write. */
export class PolicyFiles {
  readonly #folder: string;
  readonly #written = new Map<string, string>();

  constructor(folder: string) {
    this.#folder = folder;
  }

  /** Touches only what differs. A job that is reading a file meanwhile gets the old text or the new, whole. */
  update(files: SandboxPolicy['files'] = {}): void {
    for (const name of this.#written.keys()) {
      if (Object.hasOwn(files, name)) continue;
      rmSync(join(this.#folder, name), { force: true });
      this.#written.delete(name);
    }
    for (const [name, text] of Object.entries(files)) {
      if (this.#written.get(name) === text) continue;
      const path = pathOfFile(this.#folder, name);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(`${this.#folder}.new`, text, { mode: 0o555 });
      renameSync(`${this.#folder}.new`, path);
      this.#written.set(name, text);
    }
  }
}
