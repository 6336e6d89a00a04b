import { hash } from 'node:crypto';
import { posix } from 'node:path';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import { look, rawPath, shownPath, stampOf, type RawPath } from '../changes/disk.ts';
import type { Walk } from '../changes/walk.ts';
import { parse } from './git-config.ts';
import { Survey, type Ground, type Spot } from './survey.ts';
import { isSame, readInSandbox, readOnHost, type Version } from './version.ts';

/** Only these settings lead to more protected paths, so other configurations are not parsed until they change. */
const LEADS_ON = /hookspath|include/i;

function repositoryAbove(folder: RawPath): RawPath | undefined {
  if (look(`${folder}/.git`)) return folder;
  return folder === '/' ? undefined : repositoryAbove(posix.dirname(folder));
}

function keyOf(name: RawPath, { bytes, isLink, mode }: Version): string {
  return `${name}\0${isLink} ${mode & 0o100} ${bytes ? hash('sha256', bytes) : Math.random()}`;
}

/** A folder that the user cannot list hides what is in it from a survey, but not from git. */
export function isLocked({ stats }: Spot): boolean {
  return stats === null || (stats?.isDirectory() === true && (stats.mode & 0o500) !== 0o500);
}

/** The state of every protected path that the user made or has no need to review. */
export class Baseline {
  readonly trusted = new Map<RawPath, Version>();
  readonly workspace: RawPath;
  readonly #sandbox: Sandbox;
  readonly #walk: Walk;
  readonly #outer: RawPath | undefined;
  /** Every version that was trusted, with its path. */
  readonly #history: [RawPath, Version][] = [];
  readonly #locked = new Set<RawPath>();
  #keys: Set<string> | undefined;

  constructor(sandbox: Sandbox, walk: Walk) {
    this.#sandbox = sandbox;
    this.#walk = walk;
    this.workspace = rawPath(sandbox.workspace);
    const top = repositoryAbove(this.workspace);
    this.#outer = top === this.workspace ? undefined : top;
  }

  survey(): Survey {
    const { workspace, trusted } = this;
    const canWrite = (path: RawPath): boolean => !this.#sandbox.refusal(shownPath(path), 'write');
    const ground: Ground = { workspace, trusted, canWrite, outer: this.#outer, repositories: this.#walk.repositories };
    return new Survey(ground);
  }

  /** Trusts all that is there. No command may be running. */
  async take(): Promise<Survey> {
    for (;;) {
      const survey = this.survey();
      let leadsOn = false;
      for (const [path, spot] of survey.spots) {
        if (isLocked(spot)) this.#locked.add(path);
        if (!spot.stats || spot.stats.isDirectory() || this.trusted.has(path)) continue;
        const version = readOnHost(path, spot.stats, survey.time);
        await this.trust(path, spot, version);
        leadsOn ||= version.isLink || version.settings !== undefined || spot.role === 'pointer';
      }
      if (!leadsOn) return survey;
    }
  }

  async trust(path: RawPath, { role, stats }: Spot, version: Version | undefined): Promise<void> {
    if (!version) return void this.trusted.delete(path);
    if (role === 'config' && !version.settings && LEADS_ON.test(version.bytes?.toString('latin1') ?? '')) {
      // Read again from inside, so that no text which commands cannot see is handed to one.
      const bytes = (await readInSandbox(this.#sandbox, path, stats!, 0))?.bytes;
      version.settings = bytes?.equals(version.bytes!) ? await parse(this.#sandbox, bytes) : undefined;
    }
    this.trusted.set(path, version);
    this.#history.push([path, version]);
    this.#keys = undefined;
  }

  /** Cheap unless the path's stamp is new. */
  differs(path: RawPath, spot: Spot, time: number): boolean {
    const { stats } = spot;
    if (isLocked(spot)) return !this.#locked.has(path);
    const before = this.trusted.get(path);
    if (!stats || stats.isDirectory()) return before !== undefined;
    if (!before) return true;
    if (before.stamp === stampOf(stats)) return false;
    const now = readOnHost(path, stats, time);
    if (!isSame(before, now)) return true;
    before.stamp = now.stamp;
    return false;
  }

  /**
   * It was trusted at this path before, as when a stash comes back; or, in a nested repository, under this name
   * anywhere, as when a repository is moved or copied.
   */
  knows(path: RawPath, spot: Spot, version: Version): boolean {
    this.#keys ??= new Set(
      this.#history.flatMap(([at, old]: [RawPath, Version]): string[] => [
        keyOf(at, old),
        keyOf(posix.basename(at), old),
      ]),
    );
    return this.#keys.has(keyOf(spot.own || spot.role === 'pointer' ? path : posix.basename(path), version));
  }

  /** Forgets what is no longer protected, such as the hooks of a repository that was deleted. */
  prune(survey: Survey): void {
    for (const path of this.trusted.keys()) if (!survey.spots.has(path)) this.trusted.delete(path);
  }
}
