// Installs missing programs with the system's package manager, or says how to.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { say } from '../bin/child.js';

/** For each package manager, the commands that come before the packages' names. */
const MANAGERS = {
  'apt-get': ['apt-get update', 'apt-get install -y'],
  dnf: ['dnf install -y'],
  pacman: ['pacman -S --needed --noconfirm'],
  apk: ['apk add'],
  zypper: ['zypper --non-interactive install'],
};

/** @type {(program: string) => boolean} */
function onPath(program) {
  return (process.env.PATH ?? '').split(delimiter).some((folder) => existsSync(join(folder, program)));
}

/**
 * Installs the package of each program that is missing, as root or with a sudo that needs no password. Failing that it
 * prints the command and returns, since much works without them.
 * @type {(packageByProgram: Record<string, string>) => void}
 */
export function installPrograms(packageByProgram) {
  const missing = Object.entries(packageByProgram).flatMap(([program, name]) => (onPath(program) ? [] : name));
  if (process.platform !== 'linux' || missing.length === 0) return;
  const names = missing.join(' ');
  const steps = Object.entries(MANAGERS).find(([manager]) => onPath(manager))?.[1];
  if (!steps) return say(`Missing: ${names}. Install with your system's package manager.`);

  const commands = [...steps.slice(0, -1), `${steps.at(-1)} ${names}`];
  const isRoot = process.getuid?.() === 0;
  if (isRoot || spawnSync('sudo', ['-n', 'true']).status === 0) {
    say(`Installing ${names}.`);
    // Only the last command counts: one unreachable source fails an update, but rarely the install.
    const script = commands.map((command) => (isRoot ? command : `sudo -n ${command}`)).join('; ');
    if (spawnSync('/bin/sh', ['-c', script], { stdio: ['ignore', 2, 2] }).status === 0) return;
  }
  say(`Missing: ${names}. Install with: ${commands.map((line) => (isRoot ? line : `sudo ${line}`)).join(' && ')}`);
}
