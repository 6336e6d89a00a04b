// What can be known of who made a change between two checkpoints.
import { posix } from 'node:path';
import { rawPath, type RawPath } from '../../extensions/changes/disk.ts';
import { idOf, kindOf, type Difference } from '../../extensions/checkpoints/nodes.ts';
import type { Span } from './timeline.ts';

/** `unknown` is as `uncertain`, but hames was dead for so long that it is likelier to be the user. */
export type Author = 'agent' | 'uncertain' | 'unknown' | 'user';

/** Whether some command spells out a path, its name, a folder that holds it, or a pattern for it. */
function namedBy(commands: readonly string[], workspace: string): (path: RawPath) => boolean {
  const text = rawPath(commands.join('\n').replaceAll(`${workspace}/`, ''));
  const quoted = text.matchAll(/'([^'\n]*)'|"([^"\n]*)"/g).map((match) => match[1] ?? match[2]!);
  const words = new Set([...quoted, ...text.split(/[\s;&|<>()'"=]+/)].map((word) => word.replace(/^\.\/|\/$/g, '')));
  const patterns = [...words].filter((word) => word.includes('*') && /\w/.test(word)).map((word) => word.split('*'));
  return (path) => {
    const name = posix.basename(path);
    if (words.has(name)) return true;
    for (let each = path; each !== '.'; each = posix.dirname(each)) if (words.has(each)) return true;
    return patterns.some((parts) =>
      [path, name].some(
        (each) => each.startsWith(parts[0]!) && each.endsWith(parts.at(-1)!) && parts[0]! + parts.at(-1)!,
      ),
    );
  };
}

/** A file tool's write is certain, and with nothing else running so is that the rest is the user's. */
export function authorsOf({ work }: Span, workspace: string): (change: Difference) => Author {
  if (!work) return () => 'agent';
  /** The hash of what was last written, by path; null for a folder on the way. */
  const written = new Map<RawPath, unknown>();
  const commands: string[] = [];
  let mayBeAny = work.doubt !== undefined;
  for (const { intent, result } of work.calls) {
    const { name, input } = intent;
    const isFileTool = name === 'write' || name === 'edit';
    mayBeAny ||= !isFileTool || (result?.status !== 'ok' && result?.status !== 'error');
    if (typeof input.command === 'string') commands.push(input.command);
    if (!result?.data?.wrote) continue;
    const path = rawPath(posix.relative(workspace, result.data.path as string));
    written.set(path, result.data.hash);
    for (let each = posix.dirname(path); each !== '.'; each = posix.dirname(each)) written.set(each, null);
  }
  const isNamed = namedBy(commands, workspace);
  return ({ path, after }) => {
    if (!mayBeAny) return written.has(path) ? 'agent' : 'user';
    // Putting back what is gone costs the user nothing, and no editor saves a folder.
    if (!after || kindOf(after) === 'd' || written.get(path) === idOf(after)) return 'agent';
    if (work.doubt === 'old_crash') return 'unknown';
    return work.doubt !== 'crash' && isNamed(path) ? 'agent' : 'uncertain';
  };
}
