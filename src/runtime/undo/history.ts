// What steps did inside a repository that is still one: what can come back without moving a branch, and what cannot.
import { hash } from 'node:crypto';
import { shownPath, type RawPath } from '../../extensions/changes/disk.ts';
import { idOf, kindOf, makeNode, type Difference, type Node, type Trees } from '../../extensions/checkpoints/nodes.ts';
import { authorsOf } from './authors.ts';
import { isWholeRepository, type Move } from './edits.ts';
import { isRepository, judgeRepository, OBJECT } from './repositories.ts';

type Refs = Map<RawPath, string>;

export interface History {
  /** Files that are missing now, to put back. */
  lost: Map<RawPath, Node>;
  notes: string[];
}

function textOf({ store }: Trees, node: Node | undefined): string {
  return kindOf(node) === 'f' ? store.get(idOf(node!)).toString('latin1').trim() : '';
}

/** The files at or below `name` in one `.git` that another lacks. */
function missing(trees: Trees, git: Node | undefined, other: Node | undefined, name: string): [RawPath, Node][] {
  return trees
    .compare(trees.at(git, name), trees.at(other, name), true, name)
    .filter(({ before, after }) => kindOf(before) === 'f' && !after)
    .map(({ path, before }): [RawPath, Node] => [path, before!])
    .toArray();
}

function refsOf(trees: Trees, git: Node | undefined): Refs {
  const packed = textOf(trees, trees.at(git, 'packed-refs')).matchAll(/^([\da-f]+) (refs(?:\/[^\s/.\0][^\s/\0]*)+)$/gm);
  const refs: Refs = new Map(packed.map(([, value, name]) => [name!, value!]));
  for (const [name, node] of missing(trees, git, undefined, 'refs'))
    if (!name.endsWith('.lock')) refs.set(name, textOf(trees, node));
  return refs;
}

function branchOf(trees: Trees, git: Node | undefined): RawPath | undefined {
  return /^ref: (\S+)$/.exec(textOf(trees, trees.at(git, 'HEAD')))?.[1];
}

/** Where HEAD is, for people. */
function headOf(trees: Trees, git: Node | undefined, refs: Refs): string {
  const branch = branchOf(trees, git);
  const commit = /^[\da-f]{7}/.exec(branch ? (refs.get(branch) ?? '') : textOf(trees, trees.at(git, 'HEAD')))?.[0];
  if (!branch) return commit ?? 'nothing that git can read';
  return `${shownPath(branch.replace(/^refs\/heads\//, ''))} (${commit ?? 'which does not exist'})`;
}

/** An index ends in the hash of the rest, unless git was told to leave zeros there. */
function isGarbled({ store }: Trees, index: Node | undefined): boolean {
  if (kindOf(index) !== 'f') return false;
  const bytes = store.get(idOf(index!));
  const endsIn = (algorithm: string, size: number): boolean =>
    [hash(algorithm, bytes.subarray(0, -size)), '00'.repeat(size)].includes(bytes.subarray(-size).toString('hex'));
  return !endsIn('sha1', 20) && !endsIn('sha256', 32);
}

/** `changes` are those of one repository, oldest first. */
function review(trees: Trees, changes: readonly Difference[], now: Node, { lost, notes }: History): void {
  const [{ path, before: first }, { after: last }] = [changes[0]!, changes.at(-1)!];
  const [start, end, present] = [refsOf(trees, first), refsOf(trees, last), refsOf(trees, now)];
  const changed = new Set<string>();
  for (const { before, after } of changes.toReversed()) {
    const [old, next] = [refsOf(trees, before), refsOf(trees, after)];
    const found: [RawPath, Node][] = [];
    // What the steps themselves made, and removed again, stays away.
    for (const [name, node] of ['index', 'logs', 'packed-refs'].flatMap((each) =>
      missing(trees, before, after, each),
    )) {
      if (!trees.at(first, name) || trees.at(last, name) === node) continue;
      if (!trees.at(now, name)) found.push([name, node]);
      else if (name === 'index') changed.add('the index');
    }
    const isPacked = (name: RawPath): boolean =>
      !trees.at(before, name) && found.some(([file]) => file === 'packed-refs');
    for (const [name, value] of old) {
      if (next.get(name) === value || (!start.has(name) && name !== branchOf(trees, before))) continue;
      if (next.has(name) || present.has(name)) {
        changed.add(name);
        continue;
      }
      if (!isPacked(name)) {
        const written = (): Node => makeNode('f', 0o644, trees.store.put(Buffer.from(`${value}\n`, 'latin1')));
        found.push([name, trees.at(before, name) ?? written()]);
      }
      for (const refs of [end, present]) refs.set(name, value);
    }
    // Whatever comes back may name objects that have been pruned since.
    if (found.length > 0)
      found.push(...missing(trees, before, now, 'objects').filter(([name]) => OBJECT.test(name.slice(8))));
    for (const [name, node] of found) if (!lost.has(`${path}/${name}`)) lost.set(`${path}/${name}`, node);
  }

  const [from, to] = [headOf(trees, first, start), headOf(trees, last, end)];
  const where = path === '.git' ? '' : `In ${shownPath(path.slice(0, -5))}, `;
  if (from !== to) notes.push(`${where}HEAD moved from ${from} to ${to}; undo leaves it there.`);
  if (branchOf(trees, first) === branchOf(trees, last)) changed.delete(branchOf(trees, last)!);
  for (const name of changed) if (start.has(name) && start.get(name) === present.get(name)) changed.delete(name);
  const differs = (name: string): boolean => trees.at(first, name) !== trees.at(last, name);
  if (differs('index') && isGarbled(trees, trees.at(last, 'index'))) changed.add('the index');
  if (differs('logs/refs/stash') && trees.at(last, 'logs/refs/stash')) changed.add('refs/stash');
  if (differs('reftable')) changed.add('its refs');
  if (changed.size === 0) return;
  const names = [...changed].slice(0, 5).map(shownPath).join(', ') + (changed.size > 5 ? ' and more' : '');
  notes.push(`In ${shownPath(path)}, the agent changed ${names}, which undo leaves; see \`git reflog\`.`);
}

/** Of the spans that are taken back whole, against the workspace as it is `now`. */
export function historyOf(trees: Trees, workspace: string, moves: readonly Move[], now: Node): History {
  const byPath = new Map<RawPath, Difference[]>();
  const whole = new Set<RawPath>();
  for (const { span, forward, only } of moves) {
    if (!span.work || forward || only) continue;
    for (const change of trees.compare(span.before, span.after, false)) {
      const { path, before, after } = change;
      if (!isWholeRepository(path, before, after) || authorsOf(trees, span, workspace)(change) === 'user') continue;
      if (judgeRepository(trees, change) === 'whole') whole.add(path);
      else byPath.set(path, [...(byPath.get(path) ?? []), change]);
    }
  }
  const history: History = { lost: new Map(), notes: [] };
  for (const [path, changes] of byPath) {
    const git = trees.at(now, path);
    if (!whole.has(path) && isRepository(trees, git)) review(trees, changes, git!, history);
  }
  return history;
}
