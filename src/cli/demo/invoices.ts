import type { ModelRequest } from '../../runtime/index.ts';
import { textOf } from '../../protocol/text.ts';
import type { ScriptedReply } from '../../testing/scripted-model.ts';

export const TASK = 'Sort the invoices in inbox/ into a folder for each month, and rename each to its date and amount.';

export const SECOND_TASK = 'Remove the empty folder.';

/** Each move adds a line here, so a repeated one would show. */
export const LEDGER = 'moved.log';

/** Made-up invoices: file name, date, amount. */
export const INVOICES: readonly (readonly [string, string, string])[] = [
  ['scan0042.txt', '2026-09-03', '118.40'],
  ['Invoice (2).txt', '2026-10-14', '960.00'],
  ['hosting-final.txt', '2026-09-28', '42.15'],
  ['IMG_2291.txt', '2026-11-02', '305.75'],
  ['rechnung.txt', '2026-10-30', '77.00'],
  ['untitled.txt', '2026-11-19', '1240.50'],
];

/** The slip that undo is for: a space too many. */
const SLIP = 'rm -rf inbox/ *';
const LOOK = "grep -rE '^(Date|Total):' inbox | sort";

function bash(text: string, command: string): ScriptedReply {
  return { text, calls: [{ name: 'bash', input: { command } }] };
}

/** Plays the model. Like a real one it remembers nothing: all that it knows is in the request. */
export function reply({ messages }: ModelRequest): ScriptedReply {
  const commands = messages.flatMap((message) =>
    message.role === 'assistant'
      ? message.content.flatMap((block) => (block.type === 'call' ? [block.input.command as string] : []))
      : [],
  );
  const results = messages.flatMap((message) => (message.role === 'user' ? message.results : []));
  if (commands.includes(SLIP)) return 'The empty folder is gone.';
  if (messages.some((message) => message.role === 'user' && textOf(message.content).includes(SECOND_TASK)))
    return bash('', SLIP);
  if (commands.length === 0) return bash('I will read the dates and amounts first.', LOOK);
  if (results.at(-1)?.isError)
    return bash('I cannot tell whether that move happened, so I will look before I go on.', LOOK);

  const looked = commands.lastIndexOf(LOOK);
  const waiting = [...textOf(results[looked]!.content).matchAll(/^(.+):Date: (\S+)\n.+:Total: (\S+)$/gm)];
  const [, file, date, amount] = waiting[commands.length - looked - 1] ?? [];
  if (file && date) {
    const month = date.slice(0, 7);
    return bash('', `echo '${file}' >> ${LEDGER}; mkdir -p ${month}; mv '${file}' ${month}/${date}_${amount}.txt`);
  }
  if (commands.length - looked - 1 === waiting.length)
    return bash('Now to check that none is left.', 'test -z "$(ls inbox)"');
  return 'Every invoice is in the folder of its month, named by date and amount.';
}
