// Finds what on this machine's disk some path patterns name, since a sandbox takes paths and not patterns.
import { realpathSync } from 'node:fs';
import { attempt, entriesOf, entryAt, within } from '../../sandbox/paths.ts';
import { isSkippedByName } from '../changes/skipped.ts';
import type { PathPattern } from './path-rules.ts';

const MOST_ENTRIES = 500_000;
/** Spent last, on dependency folders and on whatever lies outside the agent's own. */
const MOST_OTHER_ENTRIES = 50_000;
const NEVER_WALKED = /^\/(proc|sys|dev)$|\/\.git\/objects$/;

export interface Survey {
  /** For each pattern, the real paths that it names. A folder stands for all that it holds. */
  found: Map<PathPattern, Set<string>>;
  /** The agent's folders hold too much to look at all of it. */
  cut: boolean;
}

interface Visit {
  folder: string;
  patterns: readonly PathPattern[];
}

/** `folders` are the agent's own. A link that matches stands for its target, if that is in one of them or in `home`. */
export function survey(patterns: readonly PathPattern[], folders: readonly string[], home: string): Survey {
  const found = new Map(patterns.map((pattern) => [pattern, new Set<string>()]));
  const real = (path: string): string | undefined => attempt(() => realpathSync(path));
  const isOwn = (path: string): boolean => folders.some((folder) => within(path, folder));
  const [own, other]: [Visit[], Visit[]] = [[], []];

  const starts = new Map<string, PathPattern[]>();
  for (const pattern of patterns) {
    for (const base of pattern.bases) {
      const path = real(base);
      if (path && pattern.depth === 0) found.get(pattern)!.add(path);
      if (path !== base || pattern.depth === 0) continue;
      for (const start of new Set([base, ...folders.filter((folder) => within(folder, base))]))
        starts.set(start, [...(starts.get(start) ?? []), pattern]);
    }
  }
  for (const [folder, some] of starts) (isOwn(folder) ? own : other).push({ folder, patterns: some });

  function look({ folder, patterns: open }: Visit, queue: Visit[]): number {
    const entries = entriesOf(folder);
    const names = new Set(entries.map(({ name }) => name));
    for (const entry of entries) {
      const path = `${folder === '/' ? '' : folder}/${entry.name}`;
      const target = entry.isSymbolicLink() ? real(path) : path;
      if (target === undefined) continue;
      const isFolder = (target === path ? entry : entryAt(target))?.isDirectory() ?? false;
      const met = open.filter((pattern) => pattern.matches(path, isFolder));
      // Anyone can make a link, and one to /usr or to the workspace must not take that away.
      const mayStand = (): boolean =>
        (isOwn(target) || within(target, home)) && !folders.some((each) => within(each, target));
      if (met.length > 0 && (target === path || mayStand())) for (const each of met) found.get(each)!.add(target);
      if (!entry.isDirectory() || NEVER_WALKED.test(path) || (queue === other && folders.includes(path))) continue;
      const left = open.filter((pattern) => !met.includes(pattern) && reachesInto(pattern, path));
      if (left.length > 0) (isSkippedByName(entry.name, names) ? other : queue).push({ folder: path, patterns: left });
    }
    return entries.length;
  }

  function drain(queue: Visit[], most: number): boolean {
    let count = 0;
    for (const visit of queue) if ((count += look(visit, queue)) > most) return false;
    return true;
  }

  const cut = !drain(own, MOST_ENTRIES);
  drain(other, MOST_OTHER_ENTRIES);
  return { found, cut };
}

function reachesInto({ bases, depth }: PathPattern, folder: string): boolean {
  const levels = (path: string): number => path.split('/').filter(Boolean).length;
  return depth === Infinity || bases.some((base) => within(folder, base) && levels(folder) - levels(base) < depth);
}
