import type { SandboxPolicy } from './policy.ts';
import { quote } from './run.ts';

/** What commands find under the names that a policy may use. */
export interface Places {
  /** The folder that holds the policy's files. */
  files: string;
  /** A Node that runs there. */
  node?: string;
  /** The proxy's URL. Without it, whatever names `$HAMES_PROXY` is left out. */
  proxy?: string;
}

/** The bash text that gives one command a policy's variables and git settings: see `Supervisor.setVariables`. */
export function variablesScript({ files = {}, env = {}, git = [] }: SandboxPolicy, places: Places): string {
  const fill = (text: string): string =>
    text.replace(/\$HAMES_(FILES|PROXY)\b/g, (_, name: string) => (name === 'FILES' ? places.files : places.proxy!));
  const isUsable = (...texts: readonly string[]): boolean =>
    !texts.some((text) => text.includes('\0') || (!places.proxy && /\$HAMES_PROXY\b/.test(text)));

  const lines = ['unset HAMES_NODE HAMES_PROXY'];
  const own = { HAMES_FILES: places.files, HAMES_NODE: places.node, HAMES_PROXY: places.proxy };
  for (const [name, value] of Object.entries(own)) if (value) lines.push(`export ${name}=${quote(value)}`);
  for (const [name, value] of Object.entries(env)) {
    if (!isUsable(name, value)) continue;
    const word = quote(`${name}=${fill(value)}`);
    // Bash passes on names such as npm's `npm_config_//host/:setting`, but cannot set them.
    lines.push(/^[A-Za-z_]\w*$/.test(name) ? `export ${word}` : `_h_through+=(/usr/bin/env ${word})`);
  }
  if (Object.keys(files).some((path) => path.startsWith('bin/'))) {
    lines.push(`export PATH=${quote(`${places.files}/bin`)}:"$PATH"`);
  }
  // These follow the user's own, and so beat them too.
  for (const [key, value] of git) {
    if (!isUsable(key, value)) continue;
    lines.push(
      '_h_n=${GIT_CONFIG_COUNT:-0}',
      `export "GIT_CONFIG_KEY_$_h_n"=${quote(fill(key))} "GIT_CONFIG_VALUE_$_h_n"=${quote(fill(value))} GIT_CONFIG_COUNT=$((_h_n + 1))`,
    );
  }
  return lines.join('\n');
}
