import { HamesError } from '../protocol/errors.ts';
import type { StopReason } from '../protocol/events.ts';
import { createAgent, defaultStore, type Session, type TurnOptions, type TurnResult } from '../runtime/index.ts';
import { describeUsage } from './describe.ts';
import { here, pickSession } from './pick.ts';
import { progressView } from './progress.ts';
import { readPrompt } from './prompt.ts';
import { jsonLine, print, safe, say } from './terminal.ts';

export interface RunFlags {
  model?: string;
  continue?: boolean;
  resume?: string;
  json?: boolean;
  outputSchema?: string;
  maxSteps?: number;
  maxTokens?: number;
  maxCost?: number;
  timeout?: number;
  retries?: number;
  idleTimeout?: number;
  sandbox?: 'bubblewrap' | 'none';
  addDir?: string[];
}

const EXIT: Record<StopReason, number> = { done: 0, output: 0, failed: 1, limit: 3, waiting: 4, interrupted: 130 };
const SIGNAL_EXIT = { SIGHUP: 129, SIGINT: 130, SIGPIPE: 141, SIGTERM: 143 };

/** Aborted, with the exit code as its reason, by the first signal. A second ends the process, as a crash would. */
function interruption(): AbortController {
  const abort = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.on(name, () => {
      if (abort.signal.aborted && name !== 'SIGHUP') process.exit(SIGNAL_EXIT[name]);
      abort.abort(SIGNAL_EXIT[name]);
    });
  }
  return abort;
}

async function follow(
  session: Session,
  prompt: string | undefined,
  options: TurnOptions,
  flags: RunFlags,
  abort: AbortController,
): Promise<TurnResult> {
  const show = progressView(`session ${session.id}${flags.sandbox === 'none' ? ' · no sandbox' : ''}`);
  const turn = session.send(prompt, { ...options, signal: abort.signal });
  for await (const event of turn) {
    show(event);
    if (flags.json && 'seq' in event && !(await print(jsonLine(event)))) abort.abort(SIGNAL_EXIT.SIGPIPE);
  }
  return turn.result;
}

function answer(result: TurnResult, json: boolean | undefined): string {
  if (json) return jsonLine({ type: 'result', ...result });
  if (result.stopReason === 'output') return jsonLine(result.output);
  if (result.stopReason !== 'done' || result.text.trim() === '') return '';
  const text = process.stdout.isTTY ? safe(result.text) : result.text;
  return text.endsWith('\n') ? text : `${text}\n`;
}

/** `hames run`. Resolves to the exit code. */
export async function run(words: string[], flags: RunFlags): Promise<number> {
  const resuming = flags.continue || flags.resume !== undefined;
  const output =
    flags.outputSchema === undefined
      ? undefined
      : (await import('./schema-file.ts')).readSchemaFile(flags.outputSchema);
  const prompt = await readPrompt(words);
  if (prompt === undefined && !resuming)
    throw new HamesError('invalid_option', 'Say what to do, as in: hames run "Make the failing test pass."');
  const abort = interruption();
  const store = defaultStore();
  let result: TurnResult;
  try {
    const earlier = resuming ? await pickSession(store, flags.resume) : undefined;
    await using agent = createAgent({
      store,
      model: flags.model,
      workspace: earlier ? (earlier.workspace ?? undefined) : here(),
      sandbox: flags.sandbox,
      addDirs: flags.addDir,
      limits: { steps: flags.maxSteps, tokens: flags.maxTokens, dollars: flags.maxCost, seconds: flags.timeout },
      retry: { retries: flags.retries, idleSeconds: flags.idleTimeout },
    });
    result = await follow(await agent.session(earlier?.id), prompt, { output }, flags, abort);
  } finally {
    await store.close();
  }
  await print(answer(result, flags.json));
  if (result.reason) say(`hames: ${result.reason}\nTo go on: hames run --resume ${result.sessionId}`);
  say(describeUsage(result));
  return result.stopReason === 'interrupted' && abort.signal.aborted
    ? (abort.signal.reason as number)
    : EXIT[result.stopReason];
}
