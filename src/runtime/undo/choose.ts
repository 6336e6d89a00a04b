// Which spans an undo takes back or makes again.
import type { UndoOptions } from './api.ts';
import { editsOf, type Move } from './edits.ts';
import type { Span, Standing, Timeline } from './timeline.ts';
import type { Workspace } from './workspace.ts';

export interface Choice {
  subject: string;
  moves: Move[];
  /** How the spans stand once it is done, conflicts aside. */
  undone: Record<number, Standing>;
  redo?: true;
  resuming?: true;
}

/** What is left to take back of a span. */
export function standingPart(timeline: Timeline, span: Span): Move[] {
  const standing = timeline.standing(span.seq);
  if (typeof standing === 'boolean') return standing ? [] : [{ span }];
  const paths = new Set(standing);
  return [{ span, only: (path) => paths.has(path) }];
}

function takenBack(moves: readonly Move[]): Record<number, Standing> {
  return Object.fromEntries(moves.map(({ span, forward }) => [span.seq, !forward]));
}

function latestTurn(timeline: Timeline, { trees, path }: Workspace): Choice | undefined {
  const turns = Map.groupBy(timeline.spans, ({ work }) => work!.turn);
  for (const spans of [...turns.values()].toReversed()) {
    const moves = spans.flatMap((span) => standingPart(timeline, span));
    if (editsOf(trees, path, moves).size === 0) continue;
    const [first, last] = [moves[0]!.span.work!.first, moves.at(-1)!.span.work!.last];
    const subject = `the changes of ${first === last ? `step ${last}` : `steps ${first} to ${last}`}`;
    return { subject, moves, undone: takenBack(moves) };
  }
  return undefined;
}

function backTo(timeline: Timeline, step: number): Choice {
  timeline.checkFilesAt(step);
  const moves = timeline.spans.flatMap((span): Move[] => {
    if (span.work!.last > step || timeline.standing(span.seq, step) !== false) return standingPart(timeline, span);
    const standing = timeline.standing(span.seq);
    if (standing === false) return [];
    return [{ span, forward: true, only: (path) => standing === true || !standing.includes(path) }];
  });
  return { subject: step === 0 ? 'all changes' : `the changes after step ${step}`, moves, undone: takenBack(moves) };
}

function latestUndo(timeline: Timeline): Choice | undefined {
  const span = timeline.undos.findLast(({ seq }) => timeline.standing(seq) !== true);
  if (!span) return undefined;
  const undone = { ...span.was, [span.seq]: true };
  return { subject: 'the latest undo', moves: standingPart(timeline, span), undone, redo: true };
}

export function choose(timeline: Timeline, workspace: Workspace, { to, redo }: UndoOptions): Choice | undefined {
  const { halfDone } = timeline;
  if (halfDone && (!redo || halfDone.redo)) {
    const moves = [{ span: halfDone, forward: true }];
    return { subject: 'the rest of what an interrupted undo began', moves, undone: {}, resuming: true };
  }
  if (!redo) return to === undefined ? latestTurn(timeline, workspace) : backTo(timeline, to);
  const choice = latestUndo(timeline);
  return choice && halfDone ? { ...choice, resuming: true } : choice;
}
