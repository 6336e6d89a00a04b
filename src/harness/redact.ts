import type { EventData } from '../protocol/events.ts';
import { mapStrings } from '../protocol/text.ts';

/** Stands where a secret was. */
export const REDACTED = '[redacted by hames]';

/** Hiding anything shorter would mangle ordinary text. */
const SHORTEST = 8;
/** `read` numbers lines and `grep` picks some out, so a key of several is also hidden line by line. */
const KEY_LINE = /[\w+/=]{16,}/g;
/** What the log itself goes by, and no person or program chose to say. */
const STRUCTURE = ['type', 'workspace', 'model', 'grants', 'callId', 'name', 'source', 'status', 'stopReason', 'kind'];

function escaped(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}

/** The values that must not be shown or stored. */
export class Secrets {
  /** Longest first, so that no secret is left in part because a shorter one lay inside it. */
  readonly values: string[] = [];

  add(values: readonly string[]): void {
    // JSON escapes a quote or a line break in a secret. Results are often JSON, and an event is JSON around that.
    const spellings = values
      .flatMap((value) => [value, ...(value.includes('\n') ? (value.match(KEY_LINE) ?? []) : [])])
      .filter(({ length }) => length >= SHORTEST)
      .flatMap((value) => [value, escaped(value), escaped(escaped(value))]);
    for (const value of spellings) if (!this.values.includes(value)) this.values.push(value);
    this.values.sort((a, b) => b.length - a.length);
  }

  readonly redact = (text: string): string =>
    this.values.reduce((clean, secret) => clean.replaceAll(secret, REDACTED), text);
}

/** A copy of an event as JSON would carry it, with no secret in what was said. */
export function redactEvent(event: EventData, redact: (text: string) => string): EventData {
  const json = JSON.stringify(event);
  // Every secret is known in its JSON spelling too, so text that shows none holds none.
  if (redact(json) === json) return JSON.parse(json) as EventData;
  const clean = mapStrings(event, redact) as Record<string, unknown>;
  for (const field of STRUCTURE) if (field in clean) clean[field] = (event as Record<string, unknown>)[field];
  return clean as EventData;
}

/** Passes streamed text on, holding back an unfinished word, so that a key that arrives in two pieces is still found. */
export function wholeWords(emit: (text: string) => void): { write(text: string): void; end(): void } {
  let held = '';
  let ended = false;
  return {
    write(more: string): void {
      const text = held + more;
      held = /[\w+/=-]*$/.exec(text.slice(-256))![0];
      if (!ended && text.length > held.length) emit(text.slice(0, text.length - held.length));
    },
    end(): void {
      ended = true;
      if (held) emit(held);
    },
  };
}
