import { homedir } from 'node:os';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import { HamesError } from '../protocol/errors.ts';
import { addOtherWorktrees, addRepository } from './git-mounts.ts';
import { INSIDE, isSharedFolder, Mounts } from './mounts.ts';
import { entriesOf, entryAt, route, within } from './paths.ts';
import type { SandboxOptions } from './sandbox.ts';
import { addSystem, hideSystemSecrets } from './system-mounts.ts';
import { addToolchains } from './toolchains.ts';

/** Each entry of a home that is the workspace is a mount, and mounts get slower with their number. */
const MAX_HOME_ENTRIES = 1000;

export interface Plan {
  mounts: Mounts;
  /** The real path of the user's home, where the private one is mounted. */
  home: string;
  /** hames's data and settings folders. */
  own: string[];
  /** Folders that toolchains are installed in. */
  toolchains: string[];
  /** Added folders that are no longer there. */
  missing: string[];
  /** Set if the sandbox must not start. */
  problem?: HamesError;
}

export function homeOf(env: NodeJS.ProcessEnv): string {
  return resolve(env.HOME || homedir());
}

export function configHomeOf(env: NodeJS.ProcessEnv): string {
  return env.XDG_CONFIG_HOME && isAbsolute(env.XDG_CONFIG_HOME) ? env.XDG_CONFIG_HOME : join(homeOf(env), '.config');
}

/** Decides what commands see, from the disk as it is now. It changes nothing. `first` is the session's first plan. */
export function makePlan({ workspace, addDirs, env, dataDir }: SandboxOptions, first?: Plan): Plan {
  const mounts = new Mounts();
  const realOf = (path: string): string => route(resolve(path))?.real ?? resolve(path);
  const own = [dataDir, join(configHomeOf(env), 'hames')].map(realOf);
  addSystem(mounts);
  mounts.add({ kind: 'private', path: '/tmp', store: 'tmp' });

  const missing = addDirs.filter((folder) => route(folder)?.real !== folder);
  const granted = [workspace, ...addDirs.filter((folder) => !missing.includes(folder))];
  const homeRoute = route(homeOf(env));
  let home = homeRoute?.real ?? homeOf(env);
  // Service accounts and containers have homes such as /, /tmp or /bin, or one that was never made.
  const isUsable = homeRoute
    ? !isSharedFolder(home) && !/^\/(?:usr|usr\/s?bin|s?bin|etc|dev\/null)$/.test(home)
    : !mounts.showsHost(home) && !granted.some((folder) => within(home, folder));
  if (!isUsable) home = `${INSIDE}/home`;
  else if (homeRoute) mounts.addLinks(homeRoute);

  let problem: string | undefined;
  if (workspace === home) problem = addHomeAsWorkspace(mounts, home);
  else mounts.add({ kind: 'private', path: home, store: 'home' });

  for (const folder of granted.toSorted((a, b) => a.length - b.length)) {
    if (folder === home && workspace === home) continue;
    const reason = whyNotWritable(folder, home, own);
    if (reason)
      problem = `The sandbox cannot open ${folder} to commands, as it holds ${reason}. Name a folder inside it instead`;
    else if (!mounts.controls(folder)) mounts.add({ kind: 'write', path: folder });
  }
  for (const folder of granted) if (mounts.controls(folder)) addRepository(mounts, folder, own);
  // Commands may have made what the first plan did not guard, and a read-only mount would set their work in stone.
  for (const mount of mounts.list()) {
    if (first && mount.kind === 'read' && mount.guarded && first.mounts.controls(mount.path)) mounts.remove(mount);
  }

  hideSystemSecrets(mounts);
  const toolchains = addToolchains(mounts, env, home, own);
  for (const path of own) if (mounts.showsHost(path) && entryAt(path)) mounts.add({ kind: 'hidden', path });
  addOtherWorktrees(mounts);
  pinParents(mounts);

  const plan: Plan = { mounts, home, own, toolchains, missing };
  if (problem)
    plan.problem = new HamesError('sandbox_unavailable', `${problem}, or run without a sandbox: --sandbox none.`);
  return plan;
}

function whyNotWritable(folder: string, home: string, own: readonly string[]): string | undefined {
  if (isSharedFolder(folder)) return "the system's or other programs' files and sockets";
  if (folder === home) return 'your credentials';
  if (own.some((path) => folder === path || within(folder, join(path, 'sandbox')))) return "hames's own files";
  return undefined;
}

/** Shows the entries one by one, so that a dot file made later stays out too. Returns what is wrong, if anything. */
function addHomeAsWorkspace(mounts: Mounts, home: string): string | undefined {
  mounts.add({ kind: 'hidden', path: home });
  for (const name of ['.cache', '.npm', '.cargo'])
    mounts.add({ kind: 'private', path: join(home, name), store: `home/${name}` });
  // Snaps keep their dot folders, browser profiles among them, in ~/snap.
  const entries = entriesOf(home).filter(({ name }) => !name.startsWith('.') && name !== 'snap');
  if (entries.length > MAX_HOME_ENTRIES) {
    return `The workspace is your home folder, and has more than ${MAX_HOME_ENTRIES} entries. Start hames in a folder inside it`;
  }
  for (const entry of entries) {
    const path = join(home, entry.name);
    const link = entry.isSymbolicLink() ? route(path)?.links[0] : undefined;
    if (link) mounts.add({ kind: 'link', ...link });
    else if (entry.isFile() || entry.isDirectory()) mounts.add({ kind: 'read', path, watch: true });
  }
  return undefined;
}

/** A mount cannot be renamed, but the folders above it can, and the next sandbox would then miss what it covers. */
function pinParents(mounts: Mounts): void {
  for (const mount of mounts.list()) {
    const around = mounts.around(mount);
    if (around?.kind !== 'write') continue;
    for (let path = dirname(mount.path); path !== around.path; path = dirname(path))
      mounts.add({ kind: 'write', path });
  }
}
