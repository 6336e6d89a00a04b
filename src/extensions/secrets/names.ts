const EXAMPLE =
  /[._-](?:examples?|samples?|templates?|tmpl|tpl|dist|defaults?|schema|skel|vault|enc|gpg|age)(?:[._-]|$)/i;
/** Code or notes about the environment, as in `.env.d.ts`. */
const SOURCE = /\.(?:[cm]?[jt]s|md|py|rb|php|j2|erb)$/i;

/** `.env` and `.env.ANYTHING`, but for those that are meant to be shared. */
export function isEnvFile(name: string): boolean {
  return /^\.env(?:[._-]|$)/i.test(name) && !EXAMPLE.test(name) && !SOURCE.test(name);
}

export const USUAL_NAMES: readonly string[] = ['', '.development', '.production', '.test'].flatMap((mode) => [
  `.env${mode}`,
  `.env${mode}.local`,
]);
