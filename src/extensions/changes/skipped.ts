import { existsSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';

/** What a scan leaves out, in words for a model or a user. */
export const SKIPPED: string = 'the insides of .git, dependency, cache and build folders such as node_modules';

/** Names that only tools give to a folder. */
const NAMES = new Set(
  `.git .hg .jj .svn
  node_modules bower_components .pnpm-store .next .nuxt .svelte-kit .turbo .parcel-cache .angular .nyc_output
  site-packages __pycache__ .mypy_cache .pytest_cache .ruff_cache .tox .nox
  .gradle .terraform .dart_tool .zig-cache .stack-work dist-newstyle .direnv`.split(/\s+/),
);

/** Names that sources have too: they hold output only beside the file of a tool that writes there. */
const BESIDE = new Map([
  ['target', ['Cargo.toml', 'pom.xml', 'build.sbt']],
  ['build', ['build.gradle', 'build.gradle.kts']],
  ['_build', ['mix.exs', 'dune-project']],
  ['.build', ['Package.swift']],
  ['Pods', ['Podfile']],
]);

/** Files by which a cache, a virtualenv, a conda environment, a build or a coverage report declares itself. */
const MARKS = ['CACHEDIR.TAG', 'pyvenv.cfg', 'conda-meta', 'CMakeCache.txt', 'coverage-final.json', 'lcov-report'];

/** Files that show a marked folder to be a project too, as after `python -m venv .`. */
const PROJECT = ['.git', '.env', 'CMakeLists.txt', 'package.json', 'pyproject.toml', 'requirements.txt', 'setup.py'];

/** A path inside some repository's `.git` folder, or that folder. */
export function isInGit(path: string): boolean {
  return path.startsWith('.git/') || path.includes('/.git/');
}

interface Names {
  has(name: string): boolean;
}

export function isSkippedByName(name: string, siblings: Names): boolean {
  return NAMES.has(name) || (BESIDE.get(name)?.some((file) => siblings.has(file)) ?? false);
}

export function isSkippedByContent(names: Names): boolean {
  return MARKS.some((mark) => names.has(mark)) && !PROJECT.some((file) => names.has(file));
}

export function realIfThere(path: string): string {
  return existsSync(path) ? realpathSync.native(path) : path;
}

/** Such a workspace is not scanned at all: it is vast, and other programs write to it all the time. */
export function isHomeOrRoot(workspace: string, env: NodeJS.ProcessEnv = process.env): boolean {
  return workspace === '/' || workspace === realIfThere(env.HOME || homedir());
}
