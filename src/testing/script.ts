import { ModelError } from '../models/model.ts';
import type { Finish, JsonObject, Usage } from '../protocol/messages.ts';

export interface ScriptedCall {
  name: string;
  /** A string is sent as the raw arguments, valid or not. */
  input: JsonObject | string;
  id?: string;
}

export interface ScriptedAnswer {
  text?: string;
  thinking?: string;
  calls?: ScriptedCall[];
  /** `length` cuts the last call, if there is one. */
  finish?: Finish;
  /** Counts that are left out are 0. */
  usage?: Partial<Usage>;
}

/** A string is a reply of only text. An error makes the call fail. */
export type ScriptedReply = string | ScriptedAnswer | Error;

/** The replies in order, or a function that decides each. `index` counts calls from 0. */
export type Script<Request, Reply = ScriptedReply> =
  | readonly Reply[]
  | ((request: Request, index: number) => Reply | Promise<Reply>);

/** Past the end of a list, the reply is a final error. */
export async function replyFrom<Request, Reply>(
  script: Script<Request, Reply>,
  request: Request,
  index: number,
): Promise<Reply | ModelError> {
  if (typeof script === 'function') return script(request, index);
  return script[index] ?? new ModelError('final', `The script has no reply for call ${index + 1}. Add one to it.`);
}

export function argumentsOf(call: ScriptedCall): string {
  return typeof call.input === 'string' ? call.input : JSON.stringify(call.input);
}

export function wholeUsage(usage: Partial<Usage>): Usage {
  return { input: 0, cacheRead: 0, cacheWrite: 0, output: 0, ...usage };
}
