import { posix } from 'node:path';
import { messageOf } from '../../protocol/errors.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import { look, shownPath, stampOf, type RawPath } from '../changes/disk.ts';
import { isLocked, type Baseline } from './baseline.ts';
import { Committed } from './committed.ts';
import { offendingKeys, parse, withKeys } from './git-config.ts';
import { holdBack, keep } from './held.ts';
import type { Finding } from './report.ts';
import { outputOf, word } from './shell.ts';
import { pointerIn, type Spot, type Survey } from './survey.ts';
import { isSame, readInSandbox, write, type Version } from './version.ts';

/** Each round follows what the one before accepted or put back. A job can keep the rounds from ever ending. */
const MOST_ROUNDS = 8;
/** With more offending keys than this, the whole file goes back. */
const MOST_KEYS = 50;

/** Git points a new worktree or submodule into a git folder that is guarded already, by a path with no detour. */
export function isGitsOwnPointer(path: RawPath, version: Version, survey: Survey): boolean {
  const target = pointerIn(path, version);
  if (!target || target.includes('\0') || posix.normalize(target) !== target) return false;
  const folder = posix.dirname(path);
  const real = posix.resolve(folder, target);
  if (path.endsWith('/commondir')) return posix.dirname(folder) === `${real}/worktrees` && survey.gitFolders.has(real);
  const holds = (git: RawPath): boolean => real.startsWith(`${git}/worktrees/`) || real.startsWith(`${git}/modules/`);
  return survey.gitFolders.values().some(holds);
}

export interface CheckOptions {
  sandbox: Sandbox;
  baseline: Baseline;
  /** Commits from before the session. */
  tips: readonly string[];
  /** A command may be halfway through deleting a repository or writing its configuration. */
  midway: boolean;
  onFinding(finding: Finding): void;
}

/** Compares the protected paths with the baseline once, and accepts or takes back each difference. */
export class Check {
  readonly #options: CheckOptions;
  /** What this check cannot mend. */
  readonly #left = new Set<RawPath>();
  #committed: Committed | undefined;

  constructor(options: CheckOptions) {
    this.#options = options;
  }

  /** Resolves to the last survey. */
  async run(): Promise<Survey> {
    const { baseline, onFinding } = this.#options;
    for (let round = 1; ; round++) {
      const survey = baseline.survey();
      const changed: [RawPath, Spot][] = [];
      for (const entry of survey.spots) {
        if (!this.#left.has(entry[0]) && baseline.differs(...entry, survey.time)) changed.push(entry);
      }
      if (changed.length === 0 && this.#left.size === 0) baseline.prune(survey);
      if (changed.length === 0 || round > MOST_ROUNDS) return survey;
      for (const [path, spot] of changed) {
        await this.#judge(path, spot, survey).catch((error: unknown): void => {
          this.#left.add(path);
          onFinding({ kind: 'failed', path: shownPath(path), reason: messageOf(error) });
        });
      }
    }
  }

  async #judge(path: RawPath, spot: Spot, survey: Survey): Promise<void> {
    const { sandbox, baseline, midway, onFinding } = this.#options;
    const { stats, role, own } = spot;
    if (isLocked(spot)) return void (await outputOf(sandbox, `chmod u+rx ${word(stats ? path : posix.dirname(path))}`));
    const before = baseline.trusted.get(path);
    const isGone = !stats || stats.isDirectory();
    const now = isGone ? undefined : await readInSandbox(sandbox, path, stats, survey.time);
    if (isGone ? midway && role !== 'settings' : !now) return void this.#left.add(path);

    const isHarmless = now
      ? (before && isSame(before, now)) ||
        baseline.knows(path, spot, now) ||
        this.#isNewPointer(path, spot, now, survey)
      : role === 'pointer' && !own;
    if (isHarmless) return baseline.trust(path, spot, now);
    const keys = role === 'config' && !stats?.isDirectory() ? await this.#offendingKeys(path, before, now) : undefined;
    if (keys?.length === 0) return baseline.trust(path, spot, now);

    const commit = await this.#checkout(path, before, now, survey);
    if (commit) {
      onFinding({ kind: 'checkout', path: shownPath(path), commit });
      return baseline.trust(path, spot, now);
    }
    if (keys && now && (await this.#holdKeys(path, spot, keys, before, now))) return;
    onFinding(await holdBack(sandbox, path, stats?.isDirectory() ? 'folder' : now, before));
    if (before && !before.bytes) {
      await baseline.trust(path, spot, undefined);
      throw new Error('its earlier version was too large to keep, or unreadable');
    }
  }

  /** An empty one is still being written, and git refuses it. */
  #isNewPointer(path: RawPath, { role, own }: Spot, now: Version, survey: Survey): boolean {
    return role === 'pointer' && !own && (now.bytes?.length === 0 || isGitsOwnPointer(path, now, survey));
  }

  /** Undefined where the file cannot be judged key by key. */
  async #offendingKeys(
    path: RawPath,
    before: Version | undefined,
    now: Version | undefined,
  ): Promise<string[] | undefined> {
    const { sandbox } = this.#options;
    for (const version of [before, now]) {
      if (version && (version.isLink || !version.bytes)) return undefined;
      if (version) version.settings ??= await parse(sandbox, version.bytes!);
    }
    return now && !now.settings ? undefined : offendingKeys(before?.settings ?? [], now?.settings ?? [], path);
  }

  async #checkout(
    path: RawPath,
    before: Version | undefined,
    now: Version | undefined,
    { top }: Survey,
  ): Promise<string | undefined> {
    const { sandbox, baseline, tips } = this.#options;
    const inside = `${baseline.workspace}/`;
    if (top === undefined || tips.length === 0 || !path.startsWith(inside)) return undefined;
    const relative = path.slice(inside.length);
    if (relative.split('/').includes('.git')) return undefined;
    return (this.#committed ??= new Committed(sandbox, top, tips)).explain(relative, before, now);
  }

  /** Takes back only the offending keys. False if that cannot be done. */
  async #holdKeys(
    path: RawPath,
    spot: Spot,
    keys: string[],
    before: Version | undefined,
    now: Version,
  ): Promise<boolean> {
    const { sandbox, baseline, midway, onFinding } = this.#options;
    if (keys.length > MOST_KEYS) return false;
    const mended: Version = { ...now, stamp: undefined, settings: undefined };
    mended.bytes = await withKeys(sandbox, now.bytes!, keys, before?.settings ?? []).catch((): undefined => undefined);
    if ((await this.#offendingKeys(path, before, mended))?.length !== 0) return false;
    const kept = await keep(sandbox, path, now.bytes!, now.mode).catch((): undefined => undefined);
    if (!kept) return false;
    // What the command has added meanwhile must not be lost; the next round reads it.
    const stats = look(path);
    if (midway && (!stats || stampOf(stats) !== stampOf(spot.stats!))) return true;
    await write(sandbox, path, mended);
    await baseline.trust(path, spot, mended);
    onFinding({ kind: 'config', path: shownPath(path), keys: keys.map(shownPath), ...kept });
    return true;
  }
}
