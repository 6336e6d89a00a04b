import type { Command } from 'commander';
import type { ConfigFlags } from './settings-actions.ts';

export function addSettingsCommands(hames: Command, exit: (code: number) => void): void {
  hames
    .command('config')
    .description('show each setting, where it came from, and what awaits trust')
    .option('--json', 'print them as one JSON object')
    .option('--schema', 'print the JSON Schema of settings files')
    .addHelpText('after', '\nExample:\n  hames config --schema > .hames/settings.schema.json')
    .action(async (flags: ConfigFlags) => exit(await (await import('./settings-actions.ts')).config(flags)));

  hames
    .command('trust')
    .description("let this folder's hooks, allow rules and other settings apply, as they are now")
    .option('--revoke', 'take the trust back')
    .addHelpText('after', '\nExample:\n  hames config && hames trust')
    .action(async (flags: { revoke?: boolean }) => exit(await (await import('./settings-actions.ts')).trust(flags)));
}
