// Which of a folder's settings the user has vouched for, and which files hooks may run.
import { createHash } from 'node:crypto';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { fingerprint, HOOK_FOLDERS, MISSING } from '../../extensions/command-hooks/fingerprint.ts';
import type { CommandHook } from '../../protocol/settings.ts';
import { within } from '../../sandbox/paths.ts';
import type { Entry } from './entries.ts';
import { readRecord, replaceKept } from './kept.ts';
import { keptFor, type Project, topOf } from './sources.ts';
import { isHook, listed, type Survey } from './survey.ts';

type Hashes = Record<string, string>;

interface TrustRecord {
  folder: string;
  /** Of the settings that need trust. */
  hash: string;
  scripts: Hashes;
}

export interface Standing {
  /** What does nothing for want of trust. */
  withheld: Set<Entry>;
  /** Every other hook. */
  hooks: Map<Entry, CommandHook>;
  warnings: string[];
}

/** The same for any layout of the files, and any order of their keys and rules. */
function hashOf(entries: readonly Entry[]): string {
  const sorted = (_key: string, value: unknown): unknown =>
    value && typeof value === 'object' && !Array.isArray(value)
      ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
      : value;
  const lines = entries.map(({ source, key, value }) => JSON.stringify([source.path, key, value], sorted));
  return createHash('sha256').update(lines.sort().join('\n')).digest('hex');
}

/** A hook, with the hash that each file it runs inside these folders has now. */
async function hookOf(entry: Entry, project: Project, folders: readonly string[]): Promise<CommandHook> {
  const { scan } = await import('../../extensions/command-hooks/scripts.ts');
  const { key, value, place, source } = entry;
  const hook = {
    ...(value as unknown as CommandHook),
    event: key.slice('hooks.'.length),
    root: source.folder ?? project.workspace,
    source: place,
  };
  const named = scan(hook, project.env, folders).files;
  const whole = HOOK_FOLDERS.map((name) => join(hook.root, name)).filter(
    (folder) => source.folder || named.some((path) => within(path, folder)),
  );
  return { ...hook, scripts: Object.fromEntries([...whole, ...named].map((path) => [path, fingerprint(path)])) };
}

/** The hooks of a repository answer for all files in it, wherever in it hames starts; the user's for those in reach. */
async function hooksOf(
  entries: readonly Entry[],
  project: Project,
  addDirs: readonly string[],
): Promise<Map<Entry, CommandHook>> {
  const hooks = new Map<Entry, CommandHook>();
  for (const entry of entries.filter(isHook)) {
    const { folder } = entry.source;
    hooks.set(entry, await hookOf(entry, project, [folder ? topOf(folder) : project.workspace, ...addDirs]));
  }
  return hooks;
}

function scriptsOf(hooks: Iterable<CommandHook>): Hashes {
  return Object.fromEntries([...hooks].flatMap(({ scripts }) => Object.entries(scripts)));
}

function changesIn(now: Hashes, known: Hashes): string[] {
  return Object.keys(now).filter((path) => now[path] !== (known[path] ?? MISSING));
}

/** Splits hashes into those that a folder's trust covers and the rest, which are pinned when first seen. */
function split(scripts: Hashes, folder: string | undefined): [covered: Hashes, pinned: Hashes] {
  const top = folder && topOf(folder);
  const { covered = [], pinned = [] } = Object.groupBy(Object.entries(scripts), ([path]) =>
    top && within(path, top) ? 'covered' : 'pinned',
  );
  return [Object.fromEntries(covered), Object.fromEntries(pinned)];
}

function pinnable(hooks: ReadonlyMap<Entry, CommandHook>): Hashes {
  const parts = [...hooks].map(([{ source }, { scripts }]) => split(scripts, source.folder)[1]);
  return Object.assign({}, ...parts) as Hashes;
}

/** Returns the pins, after adding these: in place of earlier ones only if the user says so. */
function pin(scripts: Hashes, { workspace, dataDir }: Project, again: boolean): Hashes {
  if (Object.keys(scripts).length === 0) return {};
  const path = keptFor(workspace, dataDir, 'scripts.json');
  let pins = readRecord<Hashes>(path) as Hashes;
  if (again || Object.keys(scripts).some((name) => !(name in pins))) {
    replaceKept(path, () => {
      const earlier = readRecord<Hashes>(path) as Hashes;
      return JSON.stringify((pins = again ? { ...earlier, ...scripts } : { ...scripts, ...earlier }));
    });
  }
  return pins;
}

/**
 * Sorts out what may apply. A guard whose script has changed is kept, with the hashes that it should have: it then
 * stops the turn, where dropping it would let a change to a script switch it off.
 */
export async function weigh(
  { entries, gated }: Survey,
  project: Project,
  addDirs: (withheld: ReadonlySet<Entry>) => string[],
): Promise<Standing> {
  const withheld = new Set<Entry>();
  const records = new Map<string | undefined, Hashes>();
  let reason = 'this folder is not trusted';
  for (const [folder, needy] of gated) {
    const { hash, scripts = {} } = readRecord<TrustRecord>(keptFor(folder, project.dataDir, 'trust.json'));
    if (hash === hashOf(needy)) records.set(folder, scripts);
    else for (const entry of needy) withheld.add(entry);
    if (hash && !records.has(folder)) reason = "this folder's settings changed after you trusted them";
  }

  const candidates = entries.filter((entry) => !withheld.has(entry));
  const hooks = await hooksOf(candidates, project, addDirs(withheld));
  const pins = pin(pinnable(hooks), project, false);
  const changed = new Set<string>();
  for (const [entry, hook] of hooks) {
    const { folder } = entry.source;
    const [covered, pinned] = split(hook.scripts, folder);
    const [broken, moved] = [changesIn(covered, records.get(folder) ?? {}), changesIn(pinned, pins)];
    if (broken.length > 0) for (const each of gated.get(folder!)!) withheld.add(each);
    if (moved.length > 0) withheld.add(entry);
    for (const path of broken) hook.scripts[path] = records.get(folder)![path] ?? MISSING;
    for (const path of moved) hook.scripts[path] = pins[path]!;
    for (const path of [...broken, ...moved]) changed.add(path);
  }
  if (changed.size > 0) reason = `a hook runs what has changed (${listed([...changed])})`;

  const keys = new Set([...withheld].map(({ key }) => key));
  const fix = 'Review them with `hames config`, then run `hames trust`.';
  const warnings = keys.size > 0 ? [`Some settings do nothing, as ${reason}: ${listed([...keys])}. ${fix}`] : [];
  for (const [entry, { event }] of hooks) if (withheld.has(entry) && event !== 'PreToolUse') hooks.delete(entry);
  return { withheld, hooks, warnings };
}

/** Trusts all as it is now, and returns the files that hooks run. */
export async function grant({ entries, gated }: Survey, project: Project, addDirs: string[]): Promise<string[]> {
  const hooks = await hooksOf(entries, project, addDirs);
  revoke(project, gated);
  for (const [folder, needy] of gated) {
    const [scripts] = split(scriptsOf(needy.flatMap((entry) => hooks.get(entry) ?? [])), folder);
    const record: TrustRecord = { folder, hash: hashOf(needy), scripts };
    replaceKept(keptFor(folder, project.dataDir, 'trust.json'), () => JSON.stringify(record));
  }
  pin(pinnable(hooks), project, true);
  const all = scriptsOf(hooks.values());
  return Object.keys(all).filter((path) => all[path] !== MISSING);
}

export function revoke({ workspace, dataDir }: Project, but?: ReadonlyMap<string, unknown>): void {
  for (const folder of [workspace, topOf(workspace)])
    if (!but?.has(folder)) rmSync(keptFor(folder, dataDir, 'trust.json'), { force: true });
}
