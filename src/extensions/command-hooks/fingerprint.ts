// Hashes of what hooks run. They are taken before every run, so a file that has not been touched is not read again.
import { hash as digest } from 'node:crypto';
import { readFileSync, realpathSync, type Stats, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { HamesError } from '../../protocol/errors.ts';
import { formatBytes } from '../../protocol/text.ts';
import { attempt, entriesOf } from '../../sandbox/paths.ts';

export const MISSING = 'missing';
export const HOOK_FOLDERS: readonly string[] = ['.claude/hooks', '.hames/hooks'];

const MOST_FILES = 20_000;
const MOST_BYTES = 512 * 1024 * 1024;
/** File times are coarse, so a second change just after the first may not show in them. */
const SETTLED_MS = 2000;
/** What hooks and desktops leave beside scripts. Hooks are told to keep Python's caches elsewhere. */
const LITTER = /^(?:__pycache__|\.DS_Store|.*\.(?:log|jsonl))$/;

const known = new Map<string, { stamp: string; hash: string }>();

function sha(content: string | Buffer): string {
  return digest('sha256', content);
}

/** Only its scripts count, so that the agent can still add a dependency. */
export function isManifest(path: string): boolean {
  return basename(path) === 'package.json';
}

export function packageScripts(text: string): Record<string, unknown> {
  return { ...attempt(() => (JSON.parse(text.trimStart()) as { scripts?: object }).scripts) };
}

function ofFile(path: string, { dev, ino, size, ctimeMs, mode }: Stats): string {
  const stamp = [dev, ino, size, ctimeMs].join();
  if (known.get(path)?.stamp === stamp) return known.get(path)!.hash;
  const bytes = attempt(() => readFileSync(path));
  // A guard that can no longer be read or run is as changed as one that was rewritten.
  const hash = bytes ? `${mode & 0o100 ? 'x' : ''}${sha(bytes)}` : 'unreadable';
  if (Date.now() - ctimeMs > SETTLED_MS) known.set(path, { stamp, hash });
  return hash;
}

/** A hash of a file or a whole folder, and of where links on the way lead. An empty folder is as good as none. */
export function fingerprint(named: string): string {
  const visited = new Set<string>();
  let bytes = 0;

  function walk(path: string): string {
    const real = attempt(() => realpathSync.native(path));
    const stats = real === undefined ? undefined : attempt(() => statSync(real));
    if (real === undefined || !stats) return MISSING;
    if (visited.has(real)) return real;
    if (visited.add(real).size > MOST_FILES || (bytes += stats.size) > MOST_BYTES) {
      const limit = `${MOST_FILES} files or ${formatBytes(MOST_BYTES)}`;
      const fix = 'Move out what hooks do not need.';
      throw new HamesError('invalid_settings', `Hooks run ${named}, which holds more than ${limit}. ${fix}`);
    }
    if (stats.isFile() && path === named && isManifest(path)) {
      const scripts = packageScripts(attempt(() => readFileSync(real, 'utf8')) ?? '');
      return sha(JSON.stringify([real, Object.entries(scripts).sort(([a], [b]) => (a < b ? -1 : 1))]));
    }
    if (stats.isFile()) return sha(`${real}\0${ofFile(real, stats)}`);
    if (!stats.isDirectory()) return 'special';
    const inside = entriesOf(real)
      .map(({ name }) => name)
      .filter((name) => !LITTER.test(name))
      .sort()
      .map((name) => [name, walk(join(real, name))])
      .filter(([, hash]) => hash !== MISSING);
    return inside.length === 0 ? MISSING : sha(JSON.stringify([real, inside]));
  }

  return walk(named);
}
