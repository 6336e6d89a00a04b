import { basename, dirname, join } from 'node:path';
import { searchPath } from './environment.ts';
import { isSharedFolder, type Mounts } from './mounts.ts';
import { entriesOf, entryAt, trustedRoute, within } from './paths.ts';

const words = (...lines: string[]): string[] => lines.join(' ').split(' ');

/** Version managers, below the home. Their shims and the links in a project's virtualenv lead there. */
const MANAGERS = words(
  '.nvm .config/nvm .fnm .local/share/fnm .volta .nodenv .asdf .tool-versions .local/share/mise',
  '.pyenv .local/share/uv/python .local/share/uv/tools .local/share/pipx .local/pipx',
  'miniconda3 anaconda3 miniforge3 mambaforge micromamba',
  '.rustup .cargo/bin .rbenv .rvm .rubies .goenv .jenv .sdkman .ghcup .opam .juliaup .julia/juliaup',
);
const MANAGER_VARIABLES = words(
  'NVM_DIR FNM_DIR VOLTA_HOME ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR PYENV_ROOT RBENV_ROOT RUSTUP_HOME SDKMAN_DIR',
  'JAVA_HOME GOROOT DOTNET_ROOT ANDROID_HOME',
);
/** A folder with one of these is all installation: a virtualenv, conda, a JDK, Go, Maven or Homebrew. */
const INSTALLATION = words('pyvenv.cfg conda-meta lib/modules pkg/tool bin/m2.conf Cellar');
/** Of any other folder above a `bin`, only these show: the rest may be a project, or hold a login. */
const BESIDE_BIN = words('lib lib64 libexec include share');
/** Folders of the home that many programs share. */
const COMMON = words('.local .local/share .local/state .config .cache');
const CREDENTIAL_FILES = words('credentials credentials.toml credentials.json .env .netrc .git-credentials vars');

/** Shows, read-only, the programs that the user's PATH leads to. Returns the folders that they are installed in. */
export function addToolchains(mounts: Mounts, env: NodeJS.ProcessEnv, home: string, own: readonly string[]): string[] {
  const roots = new Set<string>();
  const searched = new Set(['/usr/bin', '/usr/sbin', '/bin', '/sbin']);
  const isTooWide = (path: string): boolean =>
    within(home, path) || isSharedFolder(path) || COMMON.some((name) => path === join(home, name));

  /** Makes a path lead where it does on the host, and returns that place without showing it yet. */
  const follow = (path: string): string | undefined => {
    const found = entryAt(path) && trustedRoute(path, mounts.controls);
    if (!found || own.some((folder) => within(found.real, folder))) return undefined;
    mounts.addLinks(found);
    return found.real;
  };

  const show = (path: string): string | undefined => {
    const real = follow(path);
    if (!real || isTooWide(real)) return undefined;
    if (!mounts.showsHost(real)) mounts.add({ kind: 'read', path: real });
    return real;
  };

  const showRoot = (path: string | undefined): void => {
    const real = path && show(path);
    if (real) roots.add(real);
  };

  const showPrograms = (path: string): void => {
    const folder = follow(path);
    if (!folder || searched.has(folder)) return;
    searched.add(folder);
    const prefix = dirname(folder);
    if (/^s?bin$/.test(basename(folder)) && prefix !== home) {
      roots.add(prefix);
      if (INSTALLATION.some((name) => entryAt(join(prefix, name)))) show(prefix);
      for (const name of BESIDE_BIN) show(join(prefix, name));
    }
    if (!show(folder)) return;
    for (const entry of entriesOf(folder)) if (entry.isSymbolicLink()) showTarget(join(folder, entry.name));
  };

  const showTarget = (link: string): void => {
    const program = follow(link);
    const stats = program && !mounts.showsHost(program) ? entryAt(program) : undefined;
    if (!program || !stats?.isFile() || !(stats.mode & 0o111)) return;
    const folder = dirname(program);
    const packages = /^.*?\/node_modules(?=\/)/.exec(program)?.[0];
    if (packages) show(packages);
    else if (basename(folder) === 'bin') showPrograms(folder);
    // An application's own folder may hold its login, but one of its releases does not.
    else if (/\/\.local\/(?:share|opt|lib)\/[^/]+\/./.test(folder)) show(folder);
    else if (folder !== home) show(join(folder, 'lib'));
    show(program);
  };

  for (const name of MANAGERS) showRoot(join(home, name));
  for (const name of MANAGER_VARIABLES) showRoot(env[name]);
  // The drives of Windows, under WSL, are slow to list, and their programs cannot run inside.
  for (const folder of searchPath(env)) if (!/^\/mnt\/[a-z]\//.test(folder)) showPrograms(folder);

  for (const root of roots) {
    for (const { name } of entriesOf(join(root, 'versions/node'))) roots.add(join(root, 'versions/node', name));
    for (const path of CREDENTIAL_FILES.map((name) => join(root, name))) {
      if (mounts.at(path)?.kind === 'read' && entryAt(path)?.isFile()) mounts.add({ kind: 'hidden', path });
    }
  }
  return [...roots];
}
