import { hash } from 'node:crypto';
import { readdirSync, readlinkSync, type Stats } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { setImmediate as nextTurnOfLoop, setTimeout as sleep } from 'node:timers/promises';
import { isFresh, look, nativePath, rawPath, readStart, stampOf, tickOf, type RawPath } from './disk.ts';
import { isSkippedByContent, isSkippedByName } from './skipped.ts';

/** The most files and folders that a scan takes on. */
export const MAX_ENTRIES: number = 500_000;
const SLICE_MS = 3;
/** A folder larger than this, as its own size tells, is listed off the main thread. */
const LARGE_FOLDER_BYTES = 64 * 1024;
const DIGEST_BYTES = 256 * 1024;

/** A file stands for anything but a folder. A folder is only ever added or removed, and its path ends in a slash. */
export type Change =
  | { kind: 'added' | 'modified'; path: RawPath; stats: Stats }
  | { kind: 'removed'; path: RawPath; stats?: undefined };

export interface ScanOptions {
  onChange?(change: Change): void;
  /** Asked between slices. What was not reached is left for the next scan to report. */
  shouldStop?(): boolean;
}

interface Folder {
  /** While this stands, the names in `entries` do. */
  stamp: number | undefined;
  /** A file's stamp, a folder, or undefined for a name that has yet to be looked at. */
  entries: Map<string, number | Folder | undefined>;
  isRepository: boolean;
}

interface Scan extends ScanOptions {
  /** The clock when the current slice began. */
  now: number;
  sliceEnd: number;
  /** The scan must not end before this time. */
  until: number;
  count: number;
  repositories: RawPath[];
  end?: 'stopped' | 'too_large';
}

function emptyFolder(): Folder {
  return { stamp: undefined, entries: new Map(), isRepository: false };
}

/** It has a `.git`, or git would take it for a bare repository. */
function isRepository(names: Set<string>): boolean {
  return names.has('.git') || (names.has('HEAD') && (names.has('refs') || names.has('commondir')));
}

function listNow(path: RawPath): string[] | undefined {
  try {
    return readdirSync(nativePath(path), 'latin1');
  } catch {
    return undefined;
  }
}

function digestOf(path: RawPath, stats: Stats): string | undefined {
  try {
    const content = stats.isSymbolicLink() ? readlinkSync(nativePath(path), 'buffer') : readStart(path, stats.size);
    return content && hash('sha1', content);
  } catch {
    return undefined;
  }
}

/**
 * What a folder held when it was last scanned: a name and one number for each file. Each scan reports what differs,
 * and becomes the state to compare with. It follows no symlink, and takes what it cannot read to be unchanged.
 */
export class Tree {
  /** Files and folders, as of the last whole scan. */
  size = 0;
  /** Folders that are or hold a git repository, as absolute paths, as of the last whole scan. */
  repositories: readonly RawPath[] = [];
  readonly maxEntries: number;
  readonly #root: RawPath;
  readonly #top = emptyFolder();
  /** The content of files that were so new when scanned that their stamps cannot show another edit. */
  readonly #digests = new Map<RawPath, string | undefined>();

  constructor(root: string, maxEntries: number = MAX_ENTRIES) {
    this.#root = rawPath(root).replace(/\/?$/, '/');
    this.maxEntries = maxEntries;
  }

  /** One at a time. Paths are relative to the root. */
  async scan(options: ScanOptions = {}): Promise<'done' | 'stopped' | 'too_large'> {
    const sliceEnd = performance.now() + SLICE_MS;
    const scan: Scan = { ...options, now: Date.now(), sliceEnd, until: 0, count: 0, repositories: [] };
    const stats = look(this.#root);
    if (stats) await this.#visit(scan, this.#top, '', stats);
    else if (stats === undefined) this.#relist(scan, this.#top, '', []);
    if (scan.end) return scan.end;
    while (scan.until > Date.now()) await sleep(scan.until - Date.now());
    this.size = scan.count;
    this.repositories = scan.repositories;
    return 'done';
  }

  async #visit(scan: Scan, folder: Folder, prefix: RawPath, own: Stats): Promise<void> {
    const base = this.#root + prefix;
    if (folder.stamp !== stampOf(own)) {
      const isLarge = own.size > LARGE_FOLDER_BYTES;
      const names = isLarge ? await readdir(nativePath(base), 'latin1').catch(() => undefined) : listNow(base);
      if (names) this.#relist(scan, folder, prefix, names);
      folder.stamp = names && !isFresh(own, scan.now) ? stampOf(own) : undefined;
    }
    if (folder.isRepository) scan.repositories.push(base.slice(0, -1));
    scan.count += folder.entries.size;
    if (scan.count > this.maxEntries) scan.end = 'too_large';
    for (const [name, before] of folder.entries) {
      if (performance.now() > scan.sliceEnd) await this.#pause(scan);
      if (scan.end) return;
      const stats = look(base + name);
      if (stats === null) continue;
      const path = prefix + name;
      const isFolder = stats?.isDirectory();
      const known = isFolder === (typeof before === 'object') ? before : undefined;
      if (known !== before) this.#forget(scan, path, before);
      if (!stats) {
        folder.entries.delete(name);
      } else if (!isFolder) {
        const stamp = this.#compare(scan, path, stats, known as number | undefined);
        if (stamp !== before) folder.entries.set(name, stamp);
      } else if (isSkippedByName(name, folder.entries)) {
        folder.entries.set(name, undefined);
      } else {
        const child = (known as Folder | undefined) ?? emptyFolder();
        if (!known) {
          folder.entries.set(name, child);
          scan.onChange?.({ kind: 'added', path: `${path}/`, stats });
        }
        await this.#visit(scan, child, `${path}/`, stats);
      }
    }
  }

  async #pause(scan: Scan): Promise<void> {
    await nextTurnOfLoop();
    if (scan.shouldStop?.()) scan.end ??= 'stopped';
    scan.now = Date.now();
    scan.sliceEnd = performance.now() + SLICE_MS;
  }

  #relist(scan: Scan, folder: Folder, prefix: RawPath, list: string[]): void {
    const names = new Set(list);
    folder.isRepository = isRepository(names);
    if (prefix && isSkippedByContent(names)) return folder.entries.clear();
    for (const [name, before] of folder.entries) {
      if (names.delete(name)) continue;
      this.#forget(scan, prefix + name, before);
      folder.entries.delete(name);
    }
    for (const name of names) folder.entries.set(name, undefined);
  }

  #forget(scan: Scan, path: RawPath, entry: number | Folder | undefined): void {
    if (entry === undefined) return;
    if (typeof entry === 'number') this.#digests.delete(path);
    else for (const [name, child] of entry.entries) this.#forget(scan, `${path}/${name}`, child);
    scan.onChange?.({ kind: 'removed', path: typeof entry === 'number' ? path : `${path}/` });
  }

  /** Reports a file that is new or different, and returns its stamp. */
  #compare(scan: Scan, path: RawPath, stats: Stats, before: number | undefined): number {
    const stamp = stampOf(stats);
    const wasFresh = this.#digests.size > 0 && this.#digests.has(path);
    const fresh = isFresh(stats, scan.now) && (stats.isFile() || stats.isSymbolicLink());
    const isSmall = stats.size <= DIGEST_BYTES;
    const inDoubt = wasFresh && stamp === before;
    const digest = isSmall && (fresh || inDoubt) ? digestOf(this.#root + path, stats) : undefined;
    if (stamp !== before || (inDoubt && digest !== this.#digests.get(path))) {
      scan.onChange?.({ kind: before === undefined ? 'added' : 'modified', path, stats });
    }
    if (fresh && isSmall) this.#digests.set(path, digest);
    else if (wasFresh) this.#digests.delete(path);
    // A large file is not read. The scan outlasts its tick instead, so that any later edit has a later time.
    if (fresh && !isSmall) scan.until = Math.max(scan.until, stats.ctimeMs + tickOf(stats));
    return stamp;
  }
}
