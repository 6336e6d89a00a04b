import { createInterface } from 'node:readline';
import type { EventOf } from '../protocol/events.ts';
import type { Reply } from '../runtime/index.ts';
import { holdProgress } from './progress.ts';
import { say, writeProgress } from './terminal.ts';

type Request = EventOf<'approval_request'>;

/** How long a command is kept waiting for somebody who may have walked away. */
const PATIENCE_MS = 60_000;
/** A line that comes sooner was typed before the question could be read, and must not answer it. */
const TYPED_AHEAD_MS = 100;
const CHOICES = 'Allow it? [y]es, [a]lways for this project, [N]o: ';

/** Each line of what the model wrote has a bar before it, so that none can pass for hames's own. */
function quoted(text: string): string {
  return text.trimEnd().replace(/^/gm, '  | ');
}

function describe({ kind, title, reason, detail, remember }: Request): string {
  const always = [...(remember?.allow ?? []), ...(remember?.allowNet ?? [])].join(', ');
  return [
    quoted(title),
    // A plan is the answer, and is on stdout already.
    detail && kind !== 'plan' && quoted(detail),
    `  Why: ${reason.replaceAll('\n', ' ')}`,
    always && `  "Always" would allow: ${always.replaceAll('\n', '\\n')}`,
  ]
    .filter(Boolean)
    .join('\n');
}

/** What waits, and the commands that answer it. */
export function describeWaiting(sessionId: string, requests: readonly Request[]): string {
  const one = requests.length === 1;
  const id = one ? `${sessionId}:${requests[0]!.seq}` : sessionId;
  return [
    ...requests.map(
      (request) => `Waiting for approval${one ? '' : `, as ${sessionId}:${request.seq}`}:\n${describe(request)}`,
    ),
    `To go on: hames approve ${id}${requests.some(({ remember }) => remember) ? ' [--always]' : ''}`,
    `      or: hames deny ${id} [--reason "…"]`,
  ].join('\n');
}

let asking: Promise<unknown> = Promise.resolve();

async function prompt(request: Request, signal: AbortSignal): Promise<Reply | undefined> {
  if (signal.aborted || process.stdin.readableEnded) return undefined;
  using _held = holdProgress();
  say(`A running command needs approval:\n${describe(request)}`);
  const over = AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]);
  // Not in raw mode, so Ctrl-C stays a signal.
  using reader = createInterface({ input: process.stdin, terminal: false, signal: over });
  const asked = Date.now();
  writeProgress(CHOICES);
  for await (const line of reader) {
    if (Date.now() - asked < TYPED_AHEAD_MS) continue;
    const choice = /^(?:y(?:es)?|a(?:lways)?|no?|)$/.exec(line.trim().toLowerCase())?.[0];
    if (choice !== undefined) return { approved: /^[ya]/.test(choice), always: choice.startsWith('a') };
    writeProgress(CHOICES);
  }
  say('\nNo answer.');
  return undefined;
}

/** Asks about what a running command is held up by, one question at a time. All else waits without a process. */
export function askAtTerminal(request: Request, signal: AbortSignal): Promise<Reply | undefined> | undefined {
  if (request.kind !== 'host' && request.kind !== 'credential') return undefined;
  const reply = asking.then(() => prompt(request, signal));
  asking = reply;
  return reply;
}
