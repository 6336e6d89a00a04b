import { EventEmitter, on } from 'node:events';
import type { Extension, Hooks, SessionContext } from '../harness/extension.ts';
import { History } from '../harness/history.ts';
import { Log } from '../harness/log.ts';
import { defaultLoop } from '../harness/loop.ts';
import { isFinished, runTurn } from '../harness/run-turn.ts';
import { check, toJsonSchema } from '../harness/schema.ts';
import { Tally, type TurnUsage } from '../harness/tally.ts';
import type { Schema } from '../harness/tool.ts';
import type { Turn } from '../harness/turn.ts';
import type { Model, ModelRequest } from '../models/model.ts';
import { HamesError, messageOf } from '../protocol/errors.ts';
import type { AgentEvent, Ending, EventData, Limits, SessionEvent } from '../protocol/events.ts';
import { FORMAT, VERSION } from '../protocol/version.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import type { SessionStore } from '../session/store.ts';
import { ActiveTurn, type Follower } from './active-turn.ts';
import { type AgentOptions, checkOutput, checkPrompt, resolveLimits, type TurnOptions } from './options.ts';
import { systemPrompt } from './prompt.ts';
import { requestAt } from './requests.ts';

export interface TurnResult<Output = unknown> extends Omit<Ending, 'output'> {
  sessionId: string;
  /** The model's last words. */
  text: string;
  /** Present when `stopReason` is `output`. */
  output?: Output;
  /** Of this turn. */
  usage: TurnUsage;
}

/** A turn's events as they happen. The turn runs whether or not they are read; leaving the loop does not stop it. */
export interface TurnStream<Output = unknown> extends AsyncIterable<AgentEvent> {
  /** Resolves for every stop reason. Rejects only if the turn could not begin, or the log could not be written. */
  readonly result: Promise<TurnResult<Output>>;
}

export interface SessionParts {
  id: string;
  options: AgentOptions;
  store: SessionStore;
  model: Model;
  sandbox: Sandbox | undefined;
  extensions: readonly Extension[];
  redact: (text: string) => string;
  onClose: () => void;
}

/** A log, and the means to add turns to it. It holds the log only during a turn, so other processes may take turns too. */
export class Session {
  readonly id: string;
  readonly #parts: SessionParts;
  readonly #log: Log;
  readonly #context: SessionContext;
  readonly #hooks: Hooks[];
  readonly #history = new History();
  readonly #tally = new Tally();
  #active: ActiveTurn<TurnResult> | undefined;
  #closing: Promise<void> | undefined;

  /** Use `agent.session()`. */
  constructor(parts: SessionParts) {
    const { id, store, sandbox, redact } = parts;
    this.id = id;
    this.#parts = parts;
    this.#log = new Log(store, id, redact, (event, isNew) => {
      this.#history.apply(event);
      this.#tally.apply(event);
      for (const hooks of this.#hooks) hooks.onEvent?.(event);
      if (isNew) this.#active?.publish(event);
    });
    this.#context = { id, sandbox, append: (...events) => this.#log.append(events) };
    this.#hooks = parts.extensions.map((extension) => extension.attach(this.#context));
  }

  /**
   * Starts a turn and streams its events. During a turn, the prompt joins that turn at its next step instead. With no
   * prompt it finishes the latest turn, however that ended.
   *
   * @example
   * for await (const event of session.send('Now total them.')) render(event);
   */
  send<Output = unknown>(prompt?: string, options: TurnOptions<Output> = {}): TurnStream<Output> {
    const emitter = new EventEmitter();
    const queue = on(emitter, 'event', { close: ['end'] }) as AsyncIterable<[AgentEvent]>;
    const result = this.#take(prompt, options, (event) => emitter.emit('event', event));
    const end = (): boolean => emitter.emit('end');
    void result.then(end, end);
    return {
      result,
      async *[Symbol.asyncIterator](): AsyncGenerator<AgentEvent> {
        for await (const [event] of queue) yield event;
        await result;
      },
    };
  }

  /** As `send`, for the result alone. */
  run<Output = unknown>(prompt?: string, options: TurnOptions<Output> = {}): Promise<TurnResult<Output>> {
    return this.#take(prompt, options, undefined);
  }

  /** Stops the turn under way, if there is one. Resolves once its ending is logged. */
  async interrupt(): Promise<void> {
    this.#active?.interrupt();
    await this.#active?.over;
  }

  /** All that is logged so far. */
  async *events(): AsyncGenerator<SessionEvent> {
    for await (const page of this.#parts.store.read(this.id)) yield* page;
  }

  /** The request that a step sent, rebuilt from the log. Steps count from 1; by default the latest. */
  request(step?: number): Promise<ModelRequest> {
    return requestAt(this.#parts.store, this.id, step);
  }

  /** Interrupts any turn and ends the sandbox with its jobs. The log stays, and `agent.session(id)` opens it again. */
  close(): Promise<void> {
    return (this.#closing ??= this.#close());
  }

  async #close(): Promise<void> {
    const { sandbox, onClose } = this.#parts;
    const closeSandbox = (): Promise<void> | undefined => sandbox?.close();
    await this.interrupt();
    // A hook may start the sandbox again. No failure here may skip the rest, or hide how the last turn went.
    for (const step of [closeSandbox, ...this.#hooks.map((hooks) => () => hooks.close?.()), closeSandbox]) {
      try {
        await step();
      } catch (error) {
        process.emitWarning(`While closing session ${this.id}: ${messageOf(error)}`, 'HamesWarning');
      }
    }
    onClose();
  }

  async #take<Output>(
    prompt: string | undefined,
    options: TurnOptions<Output>,
    follower: Follower | undefined,
  ): Promise<TurnResult<Output>> {
    if (prompt !== undefined) checkPrompt(prompt, this.#parts.model);
    const input: EventData[] = prompt === undefined ? [] : [{ type: 'input', text: prompt }];
    for (let active = this.#active; active; active = this.#active) {
      await active.begun;
      if (active.accepting) {
        active.follow(follower, options.signal);
        await active.join(input);
        return typed(await active.result, options.output);
      }
      await active.over;
    }
    if (this.#closing) throw new HamesError('closed', 'This session was closed. Open it again with agent.session(id).');
    const limits = resolveLimits(this.#parts.options, options.limits, this.#parts.model);
    const active = (this.#active = new ActiveTurn<TurnResult>(this.#log));
    active.follow(follower, options.signal);
    return typed(await active.start(() => this.#turn(active, input, limits, options.output)), options.output);
  }

  async #turn(
    active: ActiveTurn<TurnResult>,
    input: EventData[],
    limits: Limits,
    given: Schema | undefined,
  ): Promise<TurnResult> {
    const { model, options } = this.#parts;
    const [log, tally] = [this.#log, this.#tally];
    try {
      if (given) await checkOutput(given);
      const damage = await log.claim();
      if (input.length === 0 && log.isEmpty) throw new HamesError('invalid_option', 'A new session needs a prompt.');
      if (input.length > 0 || !isFinished(tally.ending) || this.#history.hasInput) {
        const output = given ?? (input.length === 0 ? tally.start?.outputSchema : undefined);
        const outputSchema = output && (toJsonSchema(output) ?? {});
        await log.append([
          ...this.#opening(damage),
          ...input,
          { type: 'turn_start', model: model.name, limits, outputSchema },
        ]);
        active.open();
        await runTurn(this.#newTurn(active, limits, output), options.loop ?? defaultLoop, active);
      }
      return { sessionId: this.id, text: tally.text, ...tally.ending!, usage: tally.usage };
    } finally {
      await active.close();
      // A claim that cannot be given back lapses with this process, and must not hide how the turn went.
      await log.release().catch(() => {});
      this.#active = undefined;
    }
  }

  #opening(damage: string[]): EventData[] {
    const workspace = this.#parts.sandbox?.workspace ?? null;
    if (this.#log.isEmpty) return [{ type: 'session_start', format: FORMAT, version: VERSION, workspace }];
    const warnings = [
      damage.length > 0 &&
        `This session's log is damaged: ${damage.slice(0, 5).join('; ')}. Every readable event was kept.`,
      this.#tally.start &&
        !this.#tally.ending &&
        'The last run stopped in the middle of a turn. Going on from the log.',
    ];
    return warnings
      .filter((text) => typeof text === 'string')
      .map((text) => ({ type: 'warning', source: 'log', text }));
  }

  #newTurn(active: ActiveTurn<TurnResult>, limits: Limits, output: Schema | undefined): Turn {
    const { model, options, sandbox, redact } = this.#parts;
    return {
      ...this.#context,
      model,
      limits,
      output,
      redact,
      retry: options.retry ?? {},
      history: this.#history,
      tally: this.#tally,
      hooks: this.#hooks,
      tools: new Map(),
      disabled: new Set(options.disable),
      signal: active.signal,
      system: (logged) => redact(systemPrompt(options, sandbox !== undefined, logged)).toWellFormed(),
      stop: (ending) => active.stop(ending),
      appendDurably: (...events) => this.#log.append(events, true),
      emit: (event) => active.publish({ ...event, text: redact(event.text) }),
    };
  }
}

/** The log holds the output as the model gave it; the schema may turn that into something else, such as dates. */
async function typed<Output>(result: TurnResult, schema: Schema<Output> | undefined): Promise<TurnResult<Output>> {
  if (!schema || result.stopReason !== 'output') return result as TurnResult<Output>;
  const checked = await check(schema, result.output);
  if (!checked.problems) return { ...result, output: checked.value };
  throw new HamesError('invalid_option', `The turn's output does not fit this schema: ${checked.problems.join('; ')}.`);
}
