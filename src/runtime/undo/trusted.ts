// A checkpoint can hold a git hook or a setting from the moment before it was held back, or one that came and went
// unnoticed. Those act outside the sandbox, so neither an undo nor a fork may write them.
import { posix } from 'node:path';
import { rawPath, type RawPath } from '../../extensions/changes/disk.ts';
import { idOf, kindOf, type Node, type Trees } from '../../extensions/checkpoints/nodes.ts';
import { isHarmless } from '../../extensions/protect/git-config.ts';
import { INERT } from '../../extensions/protect/version.ts';
import type { Timeline } from './timeline.ts';

const SETTINGS = /^(?:\.hames(?:\/.*)?|\.claude(?:\/settings(?:\.local)?\.json)?|\.mcp\.json)$/is;
/** Not what merely has that name among hooks or settings. */
const CONFIG = /^(?!\.hames\/|(?:.*\/)?hooks\/)(?:.*\/)?config(?:\.worktree)?$/is;
const OBEYED = /^(?:hooks|config|config\.worktree|commondir)$/i;

/** It is one of hames's settings, or what git obeys in a folder that it would take for a repository. */
function isProtected(trees: Trees, tree: Node, path: RawPath): boolean {
  if (path.endsWith(INERT)) return false;
  const names = path.split('/');
  const isObeyed = (name: string, index: number): boolean => {
    if (!OBEYED.test(name)) return false;
    const beside = trees.list(trees.at(tree, names.slice(0, index).join('/')));
    return names[index - 1] === '.git' || (beside.has('HEAD') && (beside.has('refs') || beside.has('commondir')));
  };
  return SETTINGS.test(path) || names.some(isObeyed);
}

/** Each line of a git configuration, after its section; undefined unless the sections are as git writes them. */
function linesOf({ store }: Trees, node: Node | undefined): string[] | undefined {
  if (kindOf(node) !== 'f') return undefined;
  const lines: string[] = [];
  let section = '';
  for (const line of store.get(idOf(node!)).toString('latin1').split('\n')) {
    const header = /^\[(\w+)(?: "([^"\\\0]*)")?\]$/.exec(line);
    if (header) section = header[1]!.toLowerCase() + (header[2] === undefined ? '' : `.${header[2]}`);
    else if (/^\s*\[|\\\s*$/.test(line)) return undefined;
    else if (line !== '') lines.push(`${section}\n${line}`);
  }
  return lines;
}

/** All that a git configuration adds to an earlier one is plainly written, and names no program. */
function addsNoHarm(trees: Trees, file: RawPath, node: Node, earlier: Node | undefined): boolean {
  const known = new Set(linesOf(trees, earlier));
  const isFine = (line: string): boolean => {
    const [, section, name, value] = /^(.*)\n\t(\w[\w-]*) = (?!\s)([^"\\#;\0]*)$/.exec(line) ?? [];
    return known.has(line) || (name !== undefined && isHarmless([`${section}.${name.toLowerCase()}`, value!], file));
  };
  return linesOf(trees, node)?.every(isFine) ?? false;
}

/** `tree`, but with the user's own version wherever going there from `now` would write a hook or setting of the agent's. */
export function onlyTrusted(trees: Trees, timeline: Timeline, now: Node | undefined, tree: Node): Node {
  const workspace = timeline.workspace!;
  const isStored = (each: Node | undefined): boolean => each !== undefined && trees.store.has(idOf(each));
  const put = (path: RawPath, node: Node | undefined): void => void (tree = trees.with(tree, path.split('/'), node)!);
  for (const [absolute, baseline] of timeline.held) {
    const path = rawPath(posix.relative(workspace, absolute));
    const wanted = trees.at(tree, path);
    if (wanted && wanted !== trees.at(now, path)) put(path, isStored(baseline) ? trees.at(baseline, path) : undefined);
  }
  const trusted = timeline.trusted.filter(isStored);
  const whole = tree;
  for (const { path, before, after } of trees.compare(now, whole, true)) {
    if (!after || kindOf(after) === 'd' || !isProtected(trees, whole, path)) continue;
    const versions = trusted.map((each) => trees.at(each, path));
    const earlier = before ?? versions.at(-1);
    const file = rawPath(`${workspace}/`) + path;
    if (!versions.includes(after) && !(CONFIG.test(path) && addsNoHarm(trees, file, after, earlier)))
      put(path, earlier);
  }
  return tree;
}
