const NAME =
  /(?:token|secret|passw(?:or)?d|passphrase|credential|(?:api|access|secret|private)key|sshpass|smtppass)s?(?:_|$)|key$|(?:^|_)(?:keys?|pass|pwd|pw|pat|auth|oauth|authorization|bearer|jwt|cookies?|session|dsn|webhook|otp)(?:_|$)/;

const SHAPES = [
  /\b(?:[sr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|xai-|gsk_|pypi-|dop_v1_|hvs\.|ya29\.)[\w-]{16}/,
  /\b(?:hf_|npm_|r8_)[A-Za-z0-9]{30}|\bAIza[\w-]{30}|\b(?:AKIA|ASIA)[A-Z0-9]{16}\b/,
  /\beyJ[\w-]{8,2000}\.eyJ|PRIVATE KEY-----|AGE-SECRET-KEY-|hooks\.slack\.com\/|\/api\/webhooks\//,
  /\bbearer [\w.~+/-]{8}|\bauthorization["']?\s{0,3}[:=]/i,
  // Inside a connection string, a query, JSON or a list of options.
  /(?:passw(?:or)?d|\bpwd|secret|token|(?:api|account|access)[-_]?key|[?&](?:key|sig))["']?\s{0,3}(?:=|:\s{0,3}["'])\s{0,3}[^\s;&]/i,
  // One long random word.
  /^(?=.*[a-z])(?=.*[A-Z])(?=.*\d)[A-Za-z0-9+]{32,}={0,2}$/,
];

/** A password in any URL, or a bare user in a web URL, which is how tokens are written there. */
const LOGIN = /(?<=:\/\/)[^\s/:@[]*:(?:[^\s/]*|(?!\d+\/)[^\s@]{1,200})@|(?<=https?:\/\/)[^\s/@]+@/gi;

/** Whether a variable or setting is one that holds a credential, going by its name. A switch or a count holds none. */
export function namesCredential(name: string, value: string): boolean {
  const words = name.replace(/(?<=[a-z])(?=[A-Z])|[^A-Za-z]+/g, '_').toLowerCase();
  const harmless = words.includes('tokens') ? /^\d*$/ : /^(?:true|false|[01]|)$/i;
  return NAME.test(words) && !harmless.test(value);
}

export function holdsSecret(text: string, secrets: readonly string[]): boolean {
  // Local servers take placeholder keys such as "x" or "none", which are part of many harmless values.
  return secrets.some((secret) => (secret.length < 8 ? text === secret : text.includes(secret)));
}

export function holdsCredential(text: string, secrets: readonly string[]): boolean {
  return (
    text !== '' && (holdsSecret(text, secrets) || withoutLogins(text) !== text || SHAPES.some((s) => s.test(text)))
  );
}

export function withoutLogins(text: string): string {
  return text.replace(LOGIN, '');
}
