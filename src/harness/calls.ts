import type { OpenCall } from './history.ts';
import { logResult, NOT_STARTED, outcomeOf, runCall } from './pipeline.ts';
import type { Turn } from './turn.ts';

const AT_ONCE = 8;

function unanswered(turn: Turn): OpenCall[] {
  return turn.history.calls.filter((call) => !call.result);
}

/** Runs the calls of the latest reply that have no result: neighbouring read-only ones together, the rest in order. */
export async function runCalls(turn: Turn): Promise<void> {
  const isReadOnly = ({ block }: OpenCall): boolean => turn.tools.get(block.name)?.readOnly === true;
  const queue = unanswered(turn);
  while (queue.length > 0) {
    turn.signal.throwIfAborted();
    const batch = [queue.shift()!];
    while (batch.length < AT_ONCE && isReadOnly(batch[0]!) && queue[0] && isReadOnly(queue[0]))
      batch.push(queue.shift()!);
    // Every call ends before a failure is passed on, so none is still running when the turn ends.
    const settled = await Promise.allSettled(batch.map(({ block }) => runCall(turn, block)));
    for (const result of settled) if (result.status === 'rejected') throw result.reason;
  }
  turn.signal.throwIfAborted();
}

async function logUnknown(turn: Turn, { block, intent }: OpenCall): Promise<void> {
  const lines = [
    'hames stopped while this call ran, so its outcome is unknown: it may have done all, part or none of its work. ' +
      'It was not run again. Check what happened before you repeat it.',
  ];
  for (const hooks of turn.hooks) lines.push((await hooks.onUnknownOutcome?.(intent!, turn)) ?? '');
  await logResult(turn, block, outcomeOf('unknown', lines.filter(Boolean).join('\n')));
}

/** Gives every call that has no result one, without running anything. */
export async function closeCalls(turn: Turn): Promise<void> {
  for (const call of unanswered(turn))
    await (call.intent ? logUnknown(turn, call) : logResult(turn, call.block, NOT_STARTED));
}

/**
 * Decides what may still run of the calls that a dead process left open. They go on as if nothing had happened, unless
 * one had begun that is not safe to repeat, or the user has since said something: the rest may then be unwanted.
 */
export async function recoverCalls(turn: Turn): Promise<void> {
  const inDoubt = ({ block, intent, result }: OpenCall): boolean => {
    if (result) return result.status === 'unknown' || result.status === 'interrupted' || result.status === 'skipped';
    const tool = turn.tools.get(block.name);
    return intent !== undefined && !tool?.readOnly && !tool?.repeatable;
  };
  if (turn.history.hasInput || turn.history.calls.some(inDoubt)) await closeCalls(turn);
}
