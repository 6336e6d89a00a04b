import { holdsCredential, namesCredential } from './credentials.ts';

export type Environment = Record<string, string>;

const DROPPED = [
  // Ways to the user's agents, desktop and terminal.
  /^(?:SSH_.*|GPG_.*|DBUS_.*|VSCODE_.*|.*_ASKPASS|.*_SOCK|KRB5CCNAME|XAUTHORITY|TMUX.*|STY|NODE_CHANNEL_.*)$/,
  // What would make bash run or behave as anything but a fresh shell, and what each shell sets for itself.
  /^(?:BASH_ENV|ENV|SHELLOPTS|BASHOPTS|BASH_XTRACEFD|POSIXLY_CORRECT|CDPATH|TMOUT|SHLVL|PWD|OLDPWD|_|_h_.*)$/,
  /^(?:FORCE_COLOR|CLICOLOR.*|COLORTERM|GIT_SEQUENCE_EDITOR|GIT_CONFIG_(?:COUNT|KEY_\d+|VALUE_\d+))$/,
];

/** Nobody is there to page, edit or type a password. */
const UNATTENDED: Environment = {
  TERM: 'dumb',
  NO_COLOR: '1',
  PAGER: 'cat',
  GIT_PAGER: 'cat',
  MANPAGER: 'cat',
  EDITOR: 'false',
  VISUAL: 'false',
  // Accepts the message that git prepared, so a merge goes on and a commit without a message fails.
  GIT_EDITOR: 'true',
  GIT_TERMINAL_PROMPT: '0',
  GCM_INTERACTIVE: 'never',
  SSH_ASKPASS_REQUIRE: 'never',
  PIP_NO_INPUT: '1',
  DEBIAN_FRONTEND: 'noninteractive',
};

export function searchPath(env: NodeJS.ProcessEnv): string[] {
  return (env.PATH || '/usr/local/bin:/usr/bin:/bin').split(':');
}

/** The user's environment, less anything that is or looks like a credential. `ripgrep` is its path for commands. */
export function commandEnvironment(env: NodeJS.ProcessEnv, secrets: readonly string[], ripgrep?: string): Environment {
  const isSafe = (name: string, value: string): boolean =>
    !namesCredential(name, value) && !holdsCredential(value, secrets);
  const result: Environment = {};
  for (const [name, value] of Object.entries(env)) {
    if (value === undefined || `${name}${value}`.includes('\0')) continue;
    if (!DROPPED.some((pattern) => pattern.test(name)) && isSafe(name, value)) result[name] = value;
  }

  // Git refuses to run if these have a gap, so the pairs that stay are numbered anew.
  let count = 0;
  for (let index = 0; index < Number(env.GIT_CONFIG_COUNT); index++) {
    const [key, value] = [env[`GIT_CONFIG_KEY_${index}`], env[`GIT_CONFIG_VALUE_${index}`]];
    if (key === undefined || value === undefined) break;
    if (!isSafeGitSetting(key, value, secrets)) continue;
    result[`GIT_CONFIG_KEY_${count}`] = key;
    result[`GIT_CONFIG_VALUE_${count}`] = value;
    result.GIT_CONFIG_COUNT = String(++count);
  }

  const path = searchPath(env).filter((folder) => !secrets.some((key) => key.length >= 16 && folder.includes(key)));
  if (ripgrep) path.push(ripgrep.slice(0, ripgrep.lastIndexOf('/')));
  return { ...result, ...UNATTENDED, PATH: path.join(':'), HAMES_RG: ripgrep ?? 'rg' };
}

export function isSafeGitSetting(key: string, value: string, secrets: readonly string[]): boolean {
  if (/^credential\.|\.extraheader$/i.test(key) || namesCredential(key.slice(key.lastIndexOf('.')), value))
    return false;
  return !holdsCredential(key, secrets) && !holdsCredential(value, secrets);
}
