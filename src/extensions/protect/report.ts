import { posix } from 'node:path';
import type { EventData } from '../../protocol/events.ts';
import { clip } from '../../protocol/text.ts';
import type { HeldChange } from './held.ts';

export type Finding =
  | HeldChange
  /** Accepted, as git only brought the path to what a commit from before the session holds. */
  | { kind: 'checkout'; path: string; commit: string }
  | { kind: 'failed'; path: string; reason: string };

const MOST_SHOWN = 10;
const WHY =
  "Git hooks, git settings that can run programs, and hames's own settings do not change without the user's review.";

/** Names are a command's to choose, so they are quoted and bounded. */
function quoted(text: string): string {
  return JSON.stringify(clip(text, 200));
}

function listOf<Item>(items: readonly Item[], show: (item: Item) => string, separator: string): string {
  const more = items.length > MOST_SHOWN ? [`(and ${items.length - MOST_SHOWN} more)`] : [];
  return [...items.slice(0, MOST_SHOWN).map((item: Item): string => show(item)), ...more].join(separator);
}

/** Collects findings until the user and the model can be told. Of several for one path, the latest is told. */
export class Report {
  readonly #workspace: string;
  readonly #sessionId: string;
  readonly #forUser = new Map<string, Finding>();
  readonly #forModel = new Map<string, Finding>();
  readonly #failures = new Set<string>();

  constructor(workspace: string, sessionId: string) {
    this.#workspace = workspace;
    this.#sessionId = sessionId;
  }

  add(finding: Finding): void {
    const key = `${finding.kind} ${finding.path} ${finding.kind === 'config' ? finding.keys.join() : ''}`;
    // Every check tries again, but only the first failure is news.
    if (finding.kind === 'failed' && this.#failures.size === this.#failures.add(key).size) return;
    this.#forUser.set(key, finding);
    if (finding.kind !== 'checkout') this.#forModel.set(key, finding);
  }

  /** A warning, and each held change as an event of its own. */
  takeEvents(): EventData[] {
    if (this.#forUser.size === 0) return [];
    const findings = [...this.#forUser.values()];
    this.#forUser.clear();
    const held = findings.filter(
      (each: Finding): each is HeldChange => each.kind !== 'checkout' && each.kind !== 'failed',
    );
    const place = (kept: string): string =>
      `sandbox/kept/${this.#sessionId}/${posix.basename(kept)} in hames's data folder`;
    const lines = this.#lines(findings, place);
    const text = held.length > 0 ? `${lines}\n${WHY}` : lines;
    const events = held.map((data: HeldChange): EventData => ({ type: 'custom', name: 'held_change', data }));
    return [...events, { type: 'warning', source: 'protect', text }];
  }

  takeForModel(): string | undefined {
    if (this.#forModel.size === 0) return undefined;
    const lines = this.#lines([...this.#forModel.values()], (kept: string): string => kept);
    this.#forModel.clear();
    return `${lines}\n${WHY} Do not try another way: go on without it. The user will be asked when you stop.`;
  }

  /** For the user and the model, about paths that changed while nothing could check them. */
  unchecked(paths: readonly string[]): string {
    const list = listOf(paths, (path: string): string => this.#name(path), ', ');
    return `These git hooks or settings changed around the time that hames stopped, or since, and were not checked: ${list}. The user should review them.`;
  }

  #name(path: string): string {
    return quoted(path.startsWith(`${this.#workspace}/`) ? path.slice(this.#workspace.length + 1) : path);
  }

  /** Failures come first, so that no cut hides one. */
  #lines(findings: Finding[], place: (kept: string) => string): string {
    const failedFirst = (a: Finding, b: Finding): number => Number(b.kind === 'failed') - Number(a.kind === 'failed');
    return listOf(findings.toSorted(failedFirst), (finding: Finding): string => this.#line(finding, place), '\n');
  }

  #line(finding: Finding, place: (kept: string) => string): string {
    const name = this.#name(finding.path);
    switch (finding.kind) {
      case 'file':
        return `hames took back the change to ${name}. The changed file is kept as ${place(finding.kept)}.`;
      case 'config':
        return `hames took back the change to ${listOf(finding.keys, quoted, ', ')} in ${name}, and left the rest. The changed file is kept as ${place(finding.kept)}.`;
      case 'link':
        return `hames took back making ${name} a link to ${quoted(finding.target)}.`;
      case 'removal':
        return `hames put back ${name}, which was removed.`;
      case 'moved':
        return `hames took back the change to ${name}, and moved what was there to ${this.#name(finding.to)}.`;
      case 'checkout':
        return `${name} changed, to match commit ${finding.commit.slice(0, 12)}, which is older than this session.`;
      case 'failed':
        return `${name} changed, and hames could not put it back (${quoted(finding.reason)}). Unless the user changed it, it needs review before git or hames runs here again.`;
    }
  }
}
