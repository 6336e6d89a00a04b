// Undo leaves a `.git` alone, so that commits, branches and the index stay put, unless the agent made or wrecked it.
import { BIRTH, idOf, kindOf, type Difference, type Node, type Trees } from '../../extensions/checkpoints/nodes.ts';

export const OBJECT: RegExp = /^[\da-f]{2}\/[\da-f]+$|^pack\/pack-[^/]+\.(?:pack|idx)$/;

export function isRepository(trees: Trees, git: Node | undefined): boolean {
  const entries = trees.list(git);
  return entries.has('HEAD') && kindOf(entries.get('objects')) === 'd' && entries.has('refs');
}

/** Objects that were removed or overwritten, and whether a new pack may hold them instead. */
function losses(trees: Trees, { before, after }: Difference): { lost: Difference[]; isRepacked: boolean } {
  const objects = trees.compare(trees.at(before, 'objects'), trees.at(after, 'objects'), true);
  const all = objects.filter(({ path }) => OBJECT.test(path)).toArray();
  return {
    lost: all.filter((each) => each.before && (!each.after || idOf(each.before) !== idOf(each.after))),
    isRepacked: all.some((each) => !each.before && each.path.endsWith('.pack')),
  };
}

/** Whether a change to a `.git` is taken back as a whole. If not, the objects that it lost, to put back. */
export function judgeRepository(trees: Trees, change: Difference): 'whole' | Difference[] {
  const { path, before, after } = change;
  if (!isRepository(trees, before) || !isRepository(trees, after)) return 'whole';
  const { lost, isRepacked } = losses(trees, change);
  if (lost.length > 0 && trees.list(before).get(BIRTH) !== trees.list(after).get(BIRTH)) return 'whole';
  return isRepacked ? [] : lost.map((each) => ({ ...each, path: `${path}/objects/${each.path}` }));
}

/** Neither has a commit, branch or stash that the other lacks. Merely looking at a repository rewrites its index. */
export function sameHistory(trees: Trees, one: Node | undefined, other: Node | undefined): boolean {
  return ['HEAD', 'refs', 'packed-refs', 'reftable'].every((name) => trees.at(one, name) === trees.at(other, name));
}
