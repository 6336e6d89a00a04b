import type { Command } from 'commander';

export function addUndoCommands(_hames: Command, _exit: (code: number) => void): void {}
