import { constants } from 'node:fs';
import type { Mounts } from './mounts.ts';
import { canAccess, entriesOf, entryAt, route } from './paths.ts';

/** Only these show. The rest of /var, /run and /nix holds sockets, which a read-only mount does not close. */
const SYSTEM = [
  '/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /snap /nix/store /gnu/store',
  '/var/lib/dpkg /var/lib/rpm /var/lib/pacman /var/lib/ca-certificates /var/cache/fontconfig',
  '/sys/devices/system /sys/fs/cgroup /sys/kernel/mm',
].flatMap((line) => line.split(' '));

/** Where a system keeps its secrets, and how many levels of each are searched. */
const SEARCHED = { '/etc': 8, '/usr/local/etc': 8, '/opt': 2 };

export function addSystem(mounts: Mounts): void {
  for (const found of SYSTEM.map(route)) {
    if (!found) continue;
    if (!mounts.showsHost(found.real)) mounts.add({ kind: 'read', path: found.real });
    mounts.addLinks(found);
  }
}

/** Hides what this user can read but others cannot. Root needs no capability to read /etc/shadow, as it owns it. */
export function hideSystemSecrets(mounts: Mounts): void {
  const search = (folder: string, depth: number): void => {
    for (const entry of entriesOf(folder)) {
      const path = `${folder}/${entry.name}`;
      const stats = entry.isSymbolicLink() ? undefined : entryAt(path);
      if (!stats) continue;
      const isProgram = stats.isFile() && stats.mode & constants.S_IXUSR && folder.endsWith('/bin');
      const isPrivate = !(stats.mode & constants.S_IROTH) && !isProgram && canAccess(path, constants.R_OK);
      // Users keep their keys in /etc/environment too.
      const isSecret = isPrivate || stats.isSocket() || path.startsWith('/etc/environment');
      const isSearched = stats.isDirectory() && depth > 1;
      if (!(isSecret || isSearched) || mounts.at(path)?.kind !== 'read') continue;
      if (isSecret) mounts.add({ kind: 'hidden', path });
      else search(path, depth - 1);
    }
  };
  for (const [folder, depth] of Object.entries(SEARCHED)) search(route(folder)?.real ?? folder, depth);
}
