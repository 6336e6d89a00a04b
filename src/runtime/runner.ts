import { Approvals } from '../harness/approvals.ts';
import type { Hooks, SessionContext } from '../harness/extension.ts';
import { History } from '../harness/history.ts';
import { Log } from '../harness/log.ts';
import { defaultLoop } from '../harness/loop.ts';
import { runTurn } from '../harness/run-turn.ts';
import { toJsonSchema } from '../harness/schema.ts';
import { isFinished } from '../harness/stop.ts';
import { Tally, type TurnUsage } from '../harness/tally.ts';
import type { Schema } from '../harness/tool.ts';
import type { Turn } from '../harness/turn.ts';
import { HamesError, messageOf } from '../protocol/errors.ts';
import type { Ending, EventData, EventOf, Limits } from '../protocol/events.ts';
import { FORMAT, VERSION } from '../protocol/version.ts';
import { ActiveTurn, type Follower } from './active-turn.ts';
import { answerEvent, answerEvents, type Decision } from './answers.ts';
import type { Parts } from './assemble.ts';
import { checkConsent, checkOutput, checkPrompt, isPriced, resolveLimits, type TurnOptions } from './options.ts';
import { systemPrompt } from './prompt.ts';

export interface TurnResult<Output = unknown> extends Omit<Ending, 'output'> {
  sessionId: string;
  /** The model's last words. */
  text: string;
  /** Present when `stopReason` is `output`. */
  output?: Output;
  /** The open questions, when `stopReason` is `waiting`. */
  waiting?: EventOf<'approval_request'>[];
  /** Of this turn. */
  usage: TurnUsage;
}

/** What wakes a session: a prompt, an answer, or nothing, to finish the latest turn. */
export interface Wake extends TurnOptions {
  prompt?: string;
  decision?: Decision;
  follower?: Follower;
}

/** Takes one session's turns, one at a time. It holds the log only during a turn, so others may take turns too. */
export class Runner {
  readonly #parts: Parts;
  readonly #log: Log;
  readonly #context: SessionContext;
  readonly #hooks: Hooks[];
  readonly #history = new History();
  readonly #tally = new Tally();
  readonly #approvals = new Approvals();
  #active: ActiveTurn<TurnResult> | undefined;
  #started = false;
  #closed = false;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#log = new Log(parts.store, parts.id, parts.redact, (event, isNew) => {
      this.#history.apply(event);
      this.#tally.apply(event);
      this.#approvals.apply(event);
      for (const fold of folds) fold(event);
      if (isNew) this.#active?.publish(event);
    });
    ({ context: this.#context, hooks: this.#hooks } = parts.attach((...events) => this.#log.append(events)));
    const folds = this.#hooks.flatMap((hooks) => hooks.onEvent?.bind(hooks) ?? []);
  }

  async interrupt(): Promise<void> {
    this.#active?.interrupt();
    await this.#active?.over;
  }

  async close(): Promise<void> {
    const { id, sandbox } = this.#context;
    const closeSandbox = (): Promise<void> | undefined => sandbox?.close();
    this.#closed = true;
    await this.interrupt();
    // A hook may start the sandbox again. No failure here may skip the rest, or hide how the last turn went.
    for (const step of [closeSandbox, ...this.#hooks.map((hooks) => () => hooks.close?.()), closeSandbox]) {
      try {
        await step();
      } catch (error) {
        process.emitWarning(`While closing session ${id}: ${messageOf(error)}`, 'HamesWarning');
      }
    }
  }

  /** Joins the turn under way, or starts one. */
  async take(wake: Wake): Promise<TurnResult> {
    const { model, options, grants } = this.#parts;
    if (wake.prompt !== undefined) {
      checkPrompt(wake.prompt, model());
      checkConsent(options, grants);
    }
    for (let active = this.#active; active; active = this.#active) {
      await active.begun;
      // An answer, or a prompt with a schema of its own, needs a turn of its own.
      const input =
        active.accepting && !wake.decision && !wake.output ? await this.#input(wake, active.signal) : undefined;
      if (input && active.accepting) {
        active.follow(wake.follower, wake.signal);
        await active.join(input);
        return active.result;
      }
      await active.over;
    }
    if (this.#closed) throw new HamesError('closed', 'This session was closed. Open it again with agent.session(id).');
    const active = (this.#active = new ActiveTurn<TurnResult>(this.#log));
    active.follow(wake.follower, wake.signal);
    return active.start(() => this.#turn(active, wake));
  }

  async #turn(active: ActiveTurn<TurnResult>, wake: Wake): Promise<TurnResult> {
    const { id, model, options, grants } = this.#parts;
    const [log, tally] = [this.#log, this.#tally];
    const isNew = wake.prompt !== undefined;
    try {
      if (wake.output) await checkOutput(wake.output);
      const damage = await log.claim();
      if (!isNew && log.isEmpty) throw new HamesError('invalid_option', 'A new session needs a prompt.');
      const isOver = wake.output ? tally.ending?.stopReason === 'output' : isFinished(tally.ending);
      if (isNew || wake.decision || !isOver || this.#history.hasInput) {
        const limits = resolveLimits(
          [isNew ? undefined : this.#keptLimits(), options.limits, wake.limits],
          options.attended,
          model(),
        );
        const output = wake.output ?? (isNew ? undefined : tally.start?.outputSchema);
        const outputSchema = output && (toJsonSchema(output) ?? {});
        const events = await this.#opening(damage, active.signal);
        if (wake.decision) events.push(...(await answerEvents(this.#parts, this.#approvals.waiting, wake.decision)));
        events.push(...(await this.#input(wake, active.signal)));
        await log.append([...events, { type: 'turn_start', model: model().name, limits, grants, outputSchema }]);
        this.#started = true;
        active.open();
        await runTurn(this.#newTurn(active, limits, output), options.loop ?? defaultLoop, active);
      }
      const waiting = tally.ending?.stopReason === 'waiting' && { waiting: this.#approvals.waiting };
      return { sessionId: id, text: tally.text, ...tally.ending!, ...waiting, usage: tally.usage };
    } finally {
      await active.close();
      // A claim that cannot be given back lapses with this process, and must not hide how the turn went.
      await log.release().catch(() => {});
      this.#active = undefined;
    }
  }

  /** A turn that goes on keeps its limits, but for one that it has reached, and a cap that its model has no price for. */
  #keptLimits(): Limits {
    const { start, ending } = this.#tally;
    const kept: Limits = {
      ...start?.limits,
      ...(ending?.limit && ending.limit !== 'repeats' && { [ending.limit]: undefined }),
    };
    return isPriced(this.#parts.model()) ? kept : { ...kept, dollars: undefined };
  }

  /** A prompt as events, once the hooks have seen it. */
  async #input({ prompt }: Wake, signal: AbortSignal): Promise<EventData[]> {
    if (prompt === undefined) return [];
    const events: EventData[] = [];
    for (const hooks of this.#hooks) {
      const said = hooks.onPrompt && (await hooks.onPrompt(prompt, signal));
      if (said && 'refuse' in said) throw new HamesError('prompt_refused', this.#parts.redact(said.refuse));
      // A hook that was cut short has not let the prompt through.
      if (hooks.onPrompt && signal.aborted)
        throw new HamesError('prompt_refused', 'Interrupted before the hooks had seen the prompt.');
      events.push(...(said ?? []));
    }
    return [...events, { type: 'input', text: prompt }];
  }

  /** What goes before a turn's input. */
  async #opening(damage: string[], signal: AbortSignal): Promise<EventData[]> {
    const { workspace = null, settings } = this.#parts;
    const { isEmpty } = this.#log;
    const events: EventData[] = isEmpty ? [{ type: 'session_start', format: FORMAT, version: VERSION, workspace }] : [];
    const warn = (source: string, text: string): number => events.push({ type: 'warning', source, text });
    if (damage.length > 0)
      warn('log', `This session's log is damaged: ${damage.slice(0, 5).join('; ')}. Every readable event was kept.`);
    if (this.#tally.start && !this.#tally.ending)
      warn('log', 'The last run stopped in the middle of a turn. Going on from the log.');
    if (this.#started) return events;
    for (const text of settings.warnings) warn('settings', text);
    for (const hooks of this.#hooks) {
      if (hooks.onStart) events.push(...((await hooks.onStart(isEmpty ? 'startup' : 'resume', signal)) ?? []));
    }
    return events;
  }

  #newTurn(active: ActiveTurn<TurnResult>, limits: Limits, output: Schema | undefined): Turn {
    const { model, options, workspace, redact } = this.#parts;
    return {
      ...this.#context,
      model: model(),
      limits,
      output,
      redact,
      retry: options.retry ?? {},
      history: this.#history,
      tally: this.#tally,
      approvals: this.#approvals,
      hooks: this.#hooks,
      tools: new Map(),
      disabled: new Set(options.disable),
      signal: active.signal,
      system: (logged) => redact(systemPrompt(options, workspace !== undefined, logged)).toWellFormed(),
      stop: (ending) => active.stop(ending),
      appendDurably: (...events) => this.#log.append(events, true),
      answer: async (request, reply) => {
        const event = await answerEvent(this.#parts, request, reply);
        await this.#log.append([event]);
        return event;
      },
      emit: (event) => active.publish({ ...event, text: redact(event.text) }),
    };
  }
}
