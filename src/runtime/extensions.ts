import { changes } from '../extensions/changes/index.ts';
import { environment } from '../extensions/environment.ts';
import { finalOutput } from '../extensions/final-output.ts';
import { limits } from '../extensions/limits.ts';
import { outputLimit } from '../extensions/output-limit.ts';
import { protect } from '../extensions/protect/index.ts';
import { redactionMark } from '../extensions/redaction-mark.ts';
import { repeatGuard } from '../extensions/repeat-guard.ts';
import { verification } from '../extensions/verification.ts';
import type { Extension } from '../harness/extension.ts';
import { definitionOf } from '../harness/setup.ts';
import { HamesError } from '../protocol/errors.ts';
import { fileTools } from '../tools/files/index.ts';
import { shellTools } from '../tools/shell/index.ts';
import { todo } from '../tools/todo.ts';
import type { AgentOptions } from './options.ts';

function userTools({ tools = [] }: AgentOptions): Extension {
  if (typeof tools === 'function') return { name: 'tools', attach: () => ({ tools }) };
  const names = tools.map((tool) => definitionOf(tool).name);
  const twice = names.find((name, index) => names.indexOf(name) !== index);
  if (twice) throw new HamesError('invalid_option', `Two tools are called ${twice}. Rename one.`);
  return { name: 'tools', attach: () => ({ tools: () => tools }) };
}

/** An agent's extensions, in the order that their hooks run. */
export function extensionsFor(options: AgentOptions, env: NodeJS.ProcessEnv): Extension[] {
  const inWorkspace = (): Extension[] => [
    environment({ path: env.PATH ?? '', attended: options.attended ?? false }),
    changes,
    protect,
    redactionMark,
    shellTools,
    fileTools,
    todo,
    verification,
  ];
  return [
    // A result that is in hand ends the turn before any limit can.
    finalOutput,
    limits,
    outputLimit,
    repeatGuard,
    ...(options.workspace === undefined ? [] : inWorkspace()),
    userTools(options),
    ...(options.extensions ?? []),
  ].filter(({ name }) => !options.disable?.includes(name));
}
