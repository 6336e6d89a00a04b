import { hash } from 'node:crypto';
import { posix } from 'node:path';
import { ask } from '../../harness/approvals.ts';
import type { Turn } from '../../harness/turn.ts';
import { messageOf } from '../../protocol/errors.ts';
import type { EventOf, Question } from '../../protocol/events.ts';
import { noSandbox } from '../../sandbox/none.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import { rawPath, shownPath } from '../changes/disk.ts';
import { parse } from './git-config.ts';
import { applyHeld, type HeldChange, keptBytes } from './held.ts';
import { shell, word } from './shell.ts';

/** A change that is too long to read is not offered. */
const SHOWN_BYTES = 64 * 1024;
const REASON = 'This file acts outside the sandbox, so the change was taken back until you approve it.';

async function stateOf(sandbox: Sandbox, { kind, path }: HeldChange): Promise<Record<string, string>> {
  // Only the keys that were shown are set, so git may go on writing the others.
  if (kind === 'config') return {};
  const { code, output } = await shell(sandbox, `test -f ${word(rawPath(path))} && cat ${word(rawPath(path))}`);
  return { [path]: code === 0 ? hash('sha256', output) : 'none' };
}

/** Exactly what approving would do; nothing for a change that cannot be shown whole. */
async function describe(sandbox: Sandbox, change: HeldChange): Promise<Pick<Question, 'title' | 'detail'> | undefined> {
  const { path } = change;
  if (change.kind === 'removal') return { title: `remove ${path}` };
  if (change.kind === 'link') return { title: `link ${path} to ${change.target}` };
  if (change.kind === 'moved' || change.encoding !== 'utf8') return undefined;
  const bytes = await keptBytes(sandbox, change);
  if (bytes.length > SHOWN_BYTES) return undefined;
  if (change.kind === 'file')
    return { title: `write ${path}${change.mode & 0o111 ? ', executable' : ''}`, detail: bytes.toString() };
  const settings = (await parse(sandbox, bytes)) ?? [];
  const lines = change.keys.flatMap((key) => {
    const values = settings
      .filter(([name]) => name === rawPath(key))
      .map(([, value]) => `${key} = ${shownPath(value)}`);
    return values.length > 0 ? values : [`unset ${key}`];
  });
  return { title: `change ${path}`, detail: lines.join('\n') };
}

/** Asks the user about a change that was taken back. */
export async function askAbout(turn: Turn, sandbox: Sandbox, change: HeldChange): Promise<void> {
  const shown = await describe(sandbox, change);
  if (!shown) return;
  const files = await stateOf(sandbox, change);
  await ask(turn, { kind: 'change', waits: 'at_stop', reason: REASON, ...shown, files, data: change });
}

async function apply(turn: Turn, sandbox: Sandbox, change: HeldChange): Promise<void> {
  const refusal = sandbox.refusal(change.path, 'write');
  if (!refusal) return applyHeld(sandbox, change);
  if (posix.dirname(change.path) !== `${sandbox.workspace}/.git/hooks`) throw new Error(refusal);
  // The sandbox has since made this folder read-only, which also means that no command can swap it for a link.
  const { id, env, secrets, dataDir } = turn;
  const host = noSandbox({
    workspace: sandbox.workspace,
    sessionId: `${id}-review`,
    addDirs: [],
    env,
    secrets,
    dataDir,
  });
  await applyHeld(sandbox, change, host).finally(() => host.close());
}

/** Makes an approved change, if its file is as it was when the user was asked. Returns what happened. */
export async function applyApproved(
  turn: Turn,
  sandbox: Sandbox,
  { data, files, title }: EventOf<'approval_request'>,
): Promise<{ made: boolean; text: string }> {
  const change = data as HeldChange;
  try {
    const now = (await stateOf(sandbox, change))[change.path];
    // A crash may have come between making the change and logging that.
    const made = change.kind === 'file' && now === hash('sha256', await keptBytes(sandbox, change));
    if (now !== files?.[change.path] && !made) throw new Error('The file has changed since.');
    await apply(turn, sandbox, change);
    return { made: true, text: `The user approved this, and it is done: ${title}.` };
  } catch (error) {
    return { made: false, text: `This was approved, but not done: ${title}. ${messageOf(error)}` };
  }
}
