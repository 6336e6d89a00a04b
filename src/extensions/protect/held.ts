import { isUtf8 } from 'node:buffer';
import { hash } from 'node:crypto';
import { posix } from 'node:path';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import { rawPath, shownPath, type RawPath } from '../changes/disk.ts';
import { parse, withKeys } from './git-config.ts';
import { outputOf, word } from './shell.ts';
import { INERT, move, write, type Version } from './version.ts';

/** A file outside the workspace, at the path where commands can read it. */
type Kept = { kept: string; encoding: 'utf8' | 'base64'; mode: number };

/** A change to a protected path that was taken back. It is logged as the `custom` event `held_change`. */
export type HeldChange = { path: string } & (
  | ({ kind: 'file' } & Kept)
  /** Only these keys of the kept git configuration were taken back. */
  | ({ kind: 'config'; keys: string[] } & Kept)
  | { kind: 'link'; target: string }
  | { kind: 'removal' }
  /** What cannot be kept as text is renamed, to a name that nothing obeys. */
  | { kind: 'moved'; to: string }
);

export async function keep(sandbox: Sandbox, path: RawPath, bytes: Buffer, mode: number): Promise<Kept> {
  const encoding = isUtf8(bytes) ? 'utf8' : 'base64';
  const name = `held-${hash('sha256', bytes).slice(0, 16)}-${posix
    .basename(path)
    .replace(/[^\w.-]/g, '_')
    .slice(-60)}`;
  const kept = await sandbox.keep(encoding === 'utf8' ? name : `${name}.base64`, bytes.toString(encoding));
  return { kept, encoding, mode };
}

/** Saves what a path holds now, and puts `before` in its place. `now` is `folder` where one is in the way. */
export async function holdBack(
  sandbox: Sandbox,
  path: RawPath,
  now: Version | 'folder' | undefined,
  before: Version | undefined,
): Promise<HeldChange> {
  const change = await save(sandbox, path, now);
  await write(sandbox, path, before);
  return change;
}

async function save(sandbox: Sandbox, raw: RawPath, now: Version | 'folder' | undefined): Promise<HeldChange> {
  const path = shownPath(raw);
  if (!now) return { kind: 'removal', path };
  if (now !== 'folder' && now.bytes) {
    if (now.isLink) return { kind: 'link', path, target: now.bytes.toString() };
    // A full disk must not leave the change in force, and renaming needs no room.
    const kept = await keep(sandbox, raw, now.bytes, now.mode).catch((): undefined => undefined);
    if (kept) return { kind: 'file', path, ...kept };
  }
  const to = `${posix.dirname(raw)}/${posix.basename(raw).slice(0, 200)}.held-${Date.now()}${INERT}`;
  await move(sandbox, raw, to);
  return { kind: 'moved', path, to: shownPath(to) };
}

export async function keptBytes(sandbox: Sandbox, { kept, encoding }: Kept): Promise<Buffer> {
  return Buffer.from((await outputOf(sandbox, `cat ${word(rawPath(kept))}`)).toString(), encoding);
}

/** Makes the change after all, through `writer`. The guard must be off, or it holds the change back again. */
export async function applyHeld(sandbox: Sandbox, change: HeldChange, writer: Sandbox = sandbox): Promise<void> {
  const path = rawPath(change.path);
  if (change.kind === 'removal') return write(writer, path, undefined);
  if (change.kind === 'link') return write(writer, path, { bytes: Buffer.from(change.target), mode: 0, isLink: true });
  if (change.kind === 'moved') {
    await write(writer, path, undefined);
    return move(writer, rawPath(change.to), path);
  }
  let bytes = await keptBytes(sandbox, change);
  if (change.kind === 'config') {
    const current = await outputOf(sandbox, `[[ ! -e ${word(path)} ]] || cat ${word(path)}`);
    const settings = await parse(sandbox, bytes);
    if (!settings) throw new Error(`Git cannot read ${change.kept}.`);
    bytes = await withKeys(sandbox, current, change.keys.map(rawPath), settings);
  }
  await write(writer, path, { bytes, mode: change.mode, isLink: false });
}
