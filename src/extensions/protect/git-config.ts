import { posix } from 'node:path';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import type { RawPath } from '../changes/disk.ts';
import { outputOf, shell, word } from './shell.ts';

/** As git lists it, with one character for each byte. */
export type Setting = readonly [key: string, value: string];

/** Keys that name no program and no file, whatever their value. `*` is the name of a remote, branch or submodule. */
const HARMLESS = new Set(
  Object.entries({
    core: `repositoryformatversion filemode bare logallrefupdates ignorecase precomposeunicode symlinks sparsecheckout
      sparsecheckoutcone autocrlf safecrlf eol quotepath`,
    extensions: 'objectformat refstorage worktreeconfig relativeworktrees',
    index: 'sparse',
    user: 'name email',
    author: 'name email',
    committer: 'name email',
    'remote.*': 'fetch push tagopt mirror prune promisor partialclonefilter gh-resolved',
    'branch.*': 'merge rebase description vscode-merge-base gh-merge-base',
    submodule: 'active',
    'submodule.*': 'active branch ignore shallow',
    init: 'defaultbranch',
    commit: 'gpgsign',
    tag: 'gpgsign',
    fetch: 'prune',
    pull: 'rebase ff',
    push: 'default autosetupremote followtags',
    merge: 'ff conflictstyle',
    rebase: 'autosquash autostash',
    advice: 'detachedhead',
    color: 'ui',
    gc: 'auto',
    lfs: 'repositoryformatversion',
  }).flatMap(([section, names]: [string, string]): string[] =>
    names.split(/\s+/).map((name: string): string => `${section}.${name}`),
  ),
);

const ADDRESS = /^(?:(?:remote|submodule)\.\*\.(?:push)?url|branch\.\*\.(?:push)?remote|remote\.pushdefault)$/;
/** Git hands `helper::address`, and any scheme that it does not know, to a program of that name. */
const NAMES_PROGRAM = /^-|^[\w+.-]*::|^(?!(?:https?|ssh|git|file):)[\w+.-]+:\/\//;

function patternOf(key: string): string {
  return key.replace(/\..*\./s, '.*.');
}

/** `file` is the configuration's own path. */
export function isHarmless([key, value]: Setting, file: RawPath): boolean {
  const pattern = patternOf(key);
  if (ADDRESS.test(pattern)) return !NAMES_PROGRAM.test(value);
  if (pattern === 'submodule.*.update') return /^(?:checkout|rebase|merge|none)$/.test(value);
  if (pattern === 'core.worktree') return isSubmoduleFolder(value, file);
  return HARMLESS.has(pattern);
}

/** A checkout writes there, so it must be where git puts a submodule: below the project, and in no git folder. */
function isSubmoduleFolder(value: string, file: RawPath): boolean {
  const project = /^(.*?\/)\.git\/(?:.*\/)?modules\//s.exec(file)?.[1];
  const folder = posix.resolve(posix.dirname(file), value);
  return project !== undefined && folder.startsWith(project) && !/\/\.git(?:\/|$)/i.test(folder);
}

/** Keys whose values differ in a way that needs the user's review. */
export function offendingKeys(before: readonly Setting[], after: readonly Setting[], file: RawPath): string[] {
  const byKey = (settings: readonly Setting[]): Map<string, Setting[]> =>
    Map.groupBy(
      settings.filter((setting: Setting): boolean => !isHarmless(setting, file)),
      ([key]: Setting): string => key,
    );
  const [old, now] = [byKey(before), byKey(after)];
  const sectionOf = (key: string): string => key.slice(0, key.lastIndexOf('.'));
  const sections = new Set(after.map(([key]: Setting): string => sectionOf(key)));
  // Deleting a remote, a branch or a submodule takes all its settings along.
  const wentWithOwner = (key: string): boolean =>
    /^(?:remote|branch|submodule)\.\*\./.test(patternOf(key)) && !sections.has(sectionOf(key));
  return [...new Set([...old.keys(), ...now.keys()])].filter(
    (key: string): boolean => JSON.stringify(old.get(key)) !== JSON.stringify(now.get(key)) && !wentWithOwner(key),
  );
}

/** Git does the parsing, so that no spelling can mean one thing here and another to git. Undefined if it cannot. */
export async function parse(sandbox: Sandbox, bytes: Buffer): Promise<Setting[] | undefined> {
  const script = 'git config --no-includes --file - -z --list 2>/dev/null';
  const { code, output, overflowed } = await shell(sandbox, script, bytes);
  if (code !== 0 || overflowed) return undefined;
  const entries = output.toString('latin1').matchAll(/([^\n\0]+)(?:\n([^\0]*))?\0/g);
  return Array.from(entries, ([, key, value = 'true']: RegExpExecArray): Setting => [key!, value]);
}

/** A configuration in which these keys have the values that `source` gives them, and all else stays as it is. */
export function withKeys(
  sandbox: Sandbox,
  bytes: Buffer,
  keys: readonly string[],
  source: readonly Setting[],
): Promise<Buffer> {
  const steps = [
    // Git answers 5 for a key that is not there.
    ...keys.map((key: string): string => `git config --file "$copy" --unset-all -- ${word(key)} || (($? == 5))`),
    ...source
      .filter(([key]: Setting): boolean => keys.includes(key))
      .map(([key, value]: Setting): string => `git config --file "$copy" --add -- ${word(key)} ${word(value)}`),
  ];
  const script = `copy=$(mktemp); trap 'rm -f "$copy"' EXIT; cat >"$copy"\n{\n${steps.join('\n')}\n} 2>/dev/null\ncat "$copy"`;
  return outputOf(sandbox, script, bytes);
}
