import { hash } from 'node:crypto';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import type { RawPath } from '../changes/disk.ts';
import { outputOf, shell, word } from './shell.ts';
import type { Version } from './version.ts';

const MOST_TIPS = 200;
const MOST_BASES = 4;
const MOST_ORIGINS = 30;

/** The commits that HEAD, branches and tags point at, in that order. */
export async function listTips(sandbox: Sandbox, gitFolder: RawPath): Promise<string[]> {
  const { output } = await shell(sandbox, `git --git-dir=${word(gitFolder)} rev-list --no-walk=unsorted HEAD --all --`);
  return (output.toString().match(/^[\da-f]{40,64}$/gm) ?? []).slice(0, MOST_TIPS);
}

function idOf(type: string, content: Buffer, like: string): string {
  const header = Buffer.from(`${type} ${content.length}\0`);
  return hash(like.length === 40 ? 'sha1' : 'sha256', Buffer.concat([header, content]));
}

/**
 * Tells a checkout from an edit, for one check. Commands can rewrite anything in the git folder, so only the ids of the
 * tips are believed, and each object on the way from one to a file is hashed again.
 */
export class Committed {
  readonly #sandbox: Sandbox;
  readonly #git: string;
  readonly #tips: readonly string[];
  readonly #objects = new Map<string, Promise<Buffer>>();
  #bases: Promise<string[]> | undefined;

  constructor(sandbox: Sandbox, gitFolder: RawPath, tips: readonly string[]) {
    this.#sandbox = sandbox;
    this.#git = `git --git-dir=${word(gitFolder)}`;
    this.#tips = tips;
  }

  /** The tip that explains a change: HEAD is at it or builds on it, and it has the path as it is now. */
  async explain(path: RawPath, before: Version | undefined, now: Version | undefined): Promise<string | undefined> {
    const bases = await (this.#bases ??= this.#findBases().catch((): string[] => []));
    const base = await this.#find(bases, path, now);
    // A checkout removes only what was committed.
    return base && (now || (await this.#find(this.#tips.slice(0, MOST_ORIGINS), path, before))) ? base : undefined;
  }

  async #find(commits: readonly string[], path: RawPath, version: Version | undefined): Promise<string | undefined> {
    for (const commit of commits) if (await this.#holds(commit, path, version)) return commit;
    return undefined;
  }

  async #holds(commit: string, path: RawPath, version: Version | undefined): Promise<boolean> {
    const entry = await this.#entry(commit, path).catch((): null => null);
    if (!version?.bytes) return !version && entry === undefined;
    const mode = version.isLink ? '120000' : version.mode & 0o100 ? '100755' : '100644';
    // Git may check text out with CRLF, and stores it with LF.
    const plain = Buffer.from(version.bytes.toString('latin1').replaceAll('\r\n', '\n'), 'latin1');
    return [version.bytes, plain].some((bytes: Buffer): boolean => entry === `${mode} ${idOf('blob', bytes, commit)}`);
  }

  async #findBases(): Promise<string[]> {
    const script = `${this.#git} rev-parse HEAD; ${this.#git} rev-list --boundary HEAD --not ${this.#tips.join(' ')} --`;
    const ids = (await outputOf(this.#sandbox, script)).toString().match(/[\da-f]{40,64}/g) ?? [];
    return ids.filter((id: string): boolean => this.#tips.includes(id)).slice(0, MOST_BASES);
  }

  /** The path's mode and id; undefined if the commit lacks it. */
  async #entry(commit: string, path: RawPath): Promise<string | undefined> {
    let entry: string | undefined =
      `40000 ${(await this.#read('commit', commit)).toString('latin1', 5, 5 + commit.length)}`;
    const pattern = new RegExp(`(\\d+) ([^\\0]+)\\0(.{${commit.length / 2}})`, 'gsy');
    for (const name of path.split('/')) {
      if (!entry?.startsWith('40000 ')) return undefined;
      const tree: string = (await this.#read('tree', entry.slice(6))).toString('latin1');
      const found = tree.matchAll(pattern).find((match: RegExpExecArray): boolean => match[2] === name);
      entry = found && `${found[1]} ${Buffer.from(found[3]!, 'latin1').toString('hex')}`;
    }
    return entry;
  }

  async #read(type: string, id: string): Promise<Buffer> {
    if (!this.#objects.has(id)) this.#objects.set(id, outputOf(this.#sandbox, `${this.#git} cat-file ${type} ${id}`));
    const content = await this.#objects.get(id)!;
    if (idOf(type, content, id) !== id) throw new Error(`The git object ${id} was tampered with.`);
    return content;
  }
}
