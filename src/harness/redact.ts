/** Stands where a secret was. */
export const REDACTED = '[redacted by hames]';

/** Local servers take any key, and hiding the usual stand-ins would mangle ordinary text. */
const STAND_IN =
  /^(?:.{0,7}|placeholder|anything|whatever|not[-_]?(?:needed|required|used)|lm-?studio|llama[.-]?cpp|localhost)$/i;

/** A function that takes every one of these values out of a text. */
export function redactor(secrets: readonly string[]): (text: string) => string {
  const values = [...new Set(secrets)]
    .filter((secret) => !STAND_IN.test(secret))
    .toSorted((a, b) => b.length - a.length);
  return (text) => values.reduce((clean, secret) => clean.replaceAll(secret, REDACTED), text);
}
