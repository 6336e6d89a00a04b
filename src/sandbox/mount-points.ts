import { randomUUID } from 'node:crypto';
import {
  chmodSync,
  closeSync,
  constants,
  fstatSync,
  mkdirSync,
  openSync,
  readlinkSync,
  renameSync,
  symlinkSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs';
import { attempt, entryAt } from './paths.ts';
import { NAME_ONLY } from './pins.ts';

export type Entry = 'folder' | 'file' | { target: string } | { text: string };

/**
 * Puts an entry at a relative path in a folder that commands write, in place of whatever they left there. Each step
 * goes through the open folder before it, so no link is followed, not even one that another session swaps in meanwhile.
 */
export function place(root: string, path: string, entry: Entry): void {
  const names = path.split('/');
  const last = entry === 'folder' ? undefined : names.pop();
  let fd = openFolder(root);
  try {
    for (const name of names) {
      const next = `/proc/self/fd/${fd}/${name}`;
      const found = entryAt(next);
      if (found && !found.isDirectory()) attempt(() => unlinkSync(next));
      // Another session may be doing the same. If the folder is not there after all, opening it fails.
      if (!found?.isDirectory()) attempt(() => mkdirSync(next, 0o700));
      const parent = fd;
      fd = openFolder(next);
      closeSync(parent);
    }
    if (entry !== 'folder') replace(`/proc/self/fd/${fd}/${last}`, entry);
  } finally {
    closeSync(fd);
  }
}

function openFolder(path: string): number {
  const fd = openSync(path, NAME_ONLY | constants.O_DIRECTORY | constants.O_NOFOLLOW);
  if ((fstatSync(fd).mode & 0o700) !== 0o700) chmodSync(`/proc/self/fd/${fd}`, 0o700);
  return fd;
}

function replace(path: string, entry: Exclude<Entry, 'folder'>): void {
  const found = entryAt(path);
  // Replacing a mount point would take the mount away from another session.
  if (entry === 'file' && found?.isFile()) return;
  const isLink = entry !== 'file' && 'target' in entry;
  if (isLink && attempt(() => readlinkSync(path)) === entry.target) return;
  if (found?.isDirectory()) renameSync(path, `${path}.${randomUUID()}`);
  const fresh = `${path}.${randomUUID()}`;
  if (isLink) symlinkSync(entry.target, fresh);
  else writeFileSync(fresh, entry === 'file' ? '' : entry.text, { flag: 'wx', mode: 0o600 });
  renameSync(fresh, path);
}
