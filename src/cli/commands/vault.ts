import type { Command } from 'commander';

export function addVaultCommands(_hames: Command, _exit: (code: number) => void): void {}
