import type { SessionContext } from '../../harness/extension.ts';
import type { FileChanges } from '../../protocol/events.ts';
import { shownPath } from './disk.ts';
import type { Pace } from './pace.ts';
import { isHomeOrRoot } from './skipped.ts';
import { MAX_ENTRIES, Tree, type Change, type ScanOptions } from './tree.ts';
import type { Walk } from './walk.ts';

const MOST_PATHS = 100;
/** A tree this small is scanned after every step, however quick the model is. */
const SMALL_TREE = 500;

/** Decides when to scan, and logs what each scan finds. Each turn has its own baseline. */
export class Tracker {
  readonly #session: SessionContext;
  readonly #pace: Pace;
  readonly #walk: Walk;
  #tree: Tree | undefined;
  /** Why there is no tree. */
  #obstacle = 'is a home folder or the root';
  /** Scans run one after another. A failure waits here for the next hook that awaits them. */
  #scans: Promise<void> = Promise.resolve();
  #waiting = 0;
  #scanMs = 0;
  /** Set once this turn's first scan has begun. Until a call may write, nothing needs it. */
  #turn: { wrote: boolean; over: boolean } | undefined;

  constructor(session: SessionContext, workspace: string, pace: Pace, walk: Walk, maxEntries: number = MAX_ENTRIES) {
    this.#session = session;
    this.#pace = pace;
    this.#walk = walk;
    this.#tree = isHomeOrRoot(workspace) ? undefined : new Tree(workspace, maxEntries);
  }

  whileThinking(): void {
    if (this.#turn && (this.#waiting > 0 || !this.#hasTime())) return;
    if (this.#turn?.wrote) this.#scanOwed(this.#pace.background.mayRun);
    else this.#takeBaseline();
  }

  /** Resolves once a change would land on the current step, unless the tree is too large to scan so often. */
  async beforeWrite(): Promise<void> {
    const turn = this.#turn ?? this.#takeBaseline();
    if (!turn.wrote) this.#pace.owed = undefined;
    else if (this.#pace.owed !== this.#pace.step && this.#hasTime()) this.#scanOwed(false);
    turn.wrote = true;
    await this.#scans;
    await this.#warn();
  }

  async settle(): Promise<void> {
    if (!this.#turn?.wrote) return;
    this.#scanOwed(this.#pace.background.mayRun);
    await this.#scans;
    await this.#warn();
  }

  async endTurn(): Promise<void> {
    try {
      await this.settle();
    } finally {
      if (this.#turn) this.#turn.over = true;
      this.#turn = undefined;
      this.#scans = this.#scans.catch((): void => {});
    }
  }

  refresh(): Promise<void> {
    this.#scans = this.#scans.catch((): void => {});
    this.#queue((): Promise<void> => this.#scan({}));
    return this.#scans;
  }

  /** What changes before a turn's first write is the user's doing, so it is taken in and not logged. */
  #takeBaseline(): { wrote: boolean } {
    const turn = (this.#turn ??= { wrote: false, over: false });
    this.#queue((): Promise<void> => this.#scan({ shouldStop: (): boolean => turn.over }));
    return turn;
  }

  #hasTime(): boolean {
    return (this.#tree?.size ?? 0) <= SMALL_TREE || this.#scanMs <= this.#pace.modelMs;
  }

  #scanOwed(forJobs: boolean): void {
    const step = forJobs ? this.#pace.called : this.#pace.owed;
    if (step === undefined) return;
    this.#pace.owed = undefined;
    this.#queue((): Promise<void> => this.#scanAndLog(step));
  }

  #queue(scan: () => Promise<void>): void {
    this.#waiting++;
    this.#scans = this.#scans.then(scan).finally((): number => this.#waiting--);
    this.#scans.catch((): void => {});
  }

  async #scanAndLog(step: number): Promise<void> {
    const found: FileChanges = { added: [], modified: [], removed: [] };
    const onChange = ({ kind, path }: Change): void => {
      if (path.endsWith('/')) return;
      if (found[kind].length < MOST_PATHS) found[kind].push(shownPath(path));
      else found.more = (found.more ?? 0) + 1;
    };
    await this.#scan({ onChange });
    if (found.added.length + found.modified.length + found.removed.length === 0) return;
    await this.#session.append({ type: 'files_changed', step, ...found });
  }

  async #scan(options: ScanOptions): Promise<void> {
    const tree = this.#tree;
    if (!tree) return;
    const start = performance.now();
    const end = await tree.scan(options);
    if (end === 'too_large') {
      this.#tree = undefined;
      this.#obstacle = `holds more than ${tree.maxEntries.toLocaleString('en')} files and folders`;
    }
    if (end !== 'done') return;
    this.#scanMs = performance.now() - start;
    if (tree.repositories.join('\0') === this.#walk.repositories.join('\0')) return;
    this.#walk.repositories = tree.repositories;
    this.#walk.onRepositories?.();
  }

  async #warn(): Promise<void> {
    if (this.#tree || this.#pace.warned) return;
    const text =
      `The workspace ${this.#obstacle}, so hames does not track which files change, ` +
      "or guard git repositories that are nested in it. Start hames in the project's own folder.";
    await this.#session.append({ type: 'warning', source: 'changes', text });
  }
}
