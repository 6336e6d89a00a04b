import type { Ending, EventData, EventOf, ResultStatus, SessionEvent } from '../protocol/events.ts';
import type { JsonObject, Part } from '../protocol/messages.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import type { Tool } from './tool.ts';
import type { Turn } from './turn.ts';

type Awaitable<Value> = Value | Promise<Value>;

export interface SessionContext {
  readonly id: string;
  /** Absent for an agent without a workspace. */
  readonly sandbox: Sandbox | undefined;
  /** Resolves once the events are committed and folded. Only during a turn. */
  append(...events: EventData[]): Promise<SessionEvent[]>;
}

export interface Call {
  readonly id: string;
  readonly tool: Tool;
  readonly input: JsonObject;
}

/** A result on its way to the log. */
export interface Outcome {
  status: ResultStatus;
  content: Part[];
  data?: JsonObject;
}

/** Every hook is optional. Hooks of one kind run in the order of their extensions; one that throws fails the turn. */
export interface Hooks {
  /** Sees every event in order, those of earlier processes first. Keep state here, and it survives any crash. */
  onEvent?(event: SessionEvent): void;
  /** Tools to offer; asked before each step. */
  tools?(turn: Turn): Awaitable<readonly Tool[]>;
  beforeTurn?(turn: Turn): Awaitable<void>;
  /** Before each model call. Return an ending to stop instead. */
  beforeStep?(turn: Turn): Awaitable<Ending | void>;
  /** The model's reply has begun to arrive or is awaited: the time for slow work that must not delay the request. */
  whileThinking?(turn: Turn): void;
  /** Before a call is validated and logged. It can be refused, or given other arguments. */
  beforeTool?(call: Call, turn: Turn): Awaitable<{ refuse: string } | { input: JsonObject } | void>;
  /** After a call ran, before its result is redacted, cut and logged. Return another outcome to replace it. */
  afterTool?(call: Call, outcome: Outcome, turn: Turn): Awaitable<Outcome | void>;
  /** A call began and hames died. Text returned here is added to what the model is told. */
  onUnknownOutcome?(intent: EventOf<'tool_call'>, turn: Turn): Awaitable<string | void>;
  /** The model has stopped. Append a note to make it go on, or return another ending than `done`. */
  beforeStop?(turn: Turn): Awaitable<Ending | void>;
  /** Just before `turn_end` is logged, however the turn ended. The turn's signal may be aborted. */
  afterTurn?(ending: Ending, turn: Turn): Awaitable<void>;
  /** The session is closing: its processes have ended, and the log takes no more events. */
  close?(): Awaitable<void>;
}

/** A policy or a set of tools. `attach` runs once for each open session, and must be cheap. */
export interface Extension {
  /** What `disable` calls it. */
  readonly name: string;
  attach(session: SessionContext): Hooks;
}
