/** Stands where a secret was. */
export const REDACTED = '[redacted by hames]';

/** Local servers take any key, and hiding the usual stand-ins would mangle ordinary text. */
const STAND_IN =
  /^(?:.{0,7}|placeholder|anything|whatever|not[-_]?(?:needed|required|used)|lm-?studio|llama[.-]?cpp|localhost)$/i;

/** The values that must not be shown or stored. */
export class Secrets {
  /** Longest first, so that no secret is left in part because a shorter one lay inside it. */
  readonly values: string[] = [];

  add(values: readonly string[]): void {
    for (const value of values) if (!STAND_IN.test(value) && !this.values.includes(value)) this.values.push(value);
    this.values.sort((a, b) => b.length - a.length);
  }

  readonly redact = (text: string): string =>
    this.values.reduce((clean, secret) => clean.replaceAll(secret, REDACTED), text);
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
