import type { Command } from 'commander';

export function addSettingsCommands(_hames: Command, _exit: (code: number) => void): void {}
