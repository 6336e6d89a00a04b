import { CommanderError } from 'commander';
import { type ErrorCode, HamesError, messageOf } from '../protocol/errors.ts';
import { program } from './program.ts';
import { say } from './terminal.ts';

const USAGE_ERRORS = new Set<ErrorCode>([
  'invalid_option',
  'invalid_settings',
  'missing_key',
  'unknown_model',
  'prompt_too_large',
  'session_not_found',
]);

function report(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  say(`hames: ${messageOf(error)}`);
  if (process.env.HAMES_DEBUG) console.error(error);
  return error instanceof HamesError && USAGE_ERRORS.has(error.code) ? 2 : 1;
}

async function main(): Promise<number> {
  let code = 0;
  const hames = program((given) => (code = given));
  if (process.argv.length <= 2) return (await import('./welcome.ts')).welcome(hames.helpInformation());
  await hames.parseAsync();
  return code;
}

function drained(stream: NodeJS.WriteStream): Promise<unknown> {
  return new Promise((resolve) => stream.on('error', resolve).write('', resolve));
}

/** Exits once all output is taken, without waiting for whatever an abandoned tool left behind. */
async function exit(code: number): Promise<void> {
  await Promise.all([drained(process.stdout), drained(process.stderr)]);
  process.exit(code);
}

process.removeAllListeners('warning').on('warning', ({ message }) => say(`warning: ${message}`));
void main().catch(report).then(exit);
