import { join } from 'node:path';
import { type AgentOptions, type Call, createAgent, type Extension } from '../../runtime/index.ts';
import { scriptedModel } from '../../testing/scripted-model.ts';
import { progressView } from '../progress.ts';
import { say } from '../terminal.ts';
import { INVOICES, reply, SECOND_TASK, TASK } from './invoices.ts';

/** Dies at the worst moment: a file has been moved, and the log does not know yet. */
function killHalfway(): Extension {
  let moves = 0;
  const afterTool = ({ input }: Call): void => {
    if ((input.command as string).includes('mv ') && ++moves === INVOICES.length / 2)
      process.kill(process.pid, 'SIGKILL');
  };
  return { name: 'kill-halfway', attach: () => ({ afterTool }) };
}

/** One process of the demo. The first starts the task and is killed; the second finds it in the log; the third slips. */
export async function work(folder: string, sandbox: AgentOptions['sandbox']): Promise<number> {
  const options: AgentOptions = {
    model: scriptedModel(reply),
    workspace: join(folder, 'invoices'),
    dataDir: join(folder, 'data'),
    sandbox,
    // Every command is the script's own, so there is nothing to ask about.
    mode: sandbox === 'none' ? 'bypassPermissions' : undefined,
    settings: false,
  };
  await using lookout = createAgent(options);
  const [earlier] = await lookout.sessions();
  const isSorted = earlier?.status === 'done';
  const disable = isSorted ? ['verification'] : [];
  await using agent = createAgent({ ...options, extensions: earlier ? [] : [killHalfway()], disable });
  const session = await agent.session(earlier?.id);
  const show = progressView(`process ${process.pid} · session ${session.id}`);
  const turn = session.send(isSorted ? SECOND_TASK : earlier ? undefined : TASK);
  for await (const event of turn) show(event);
  const { stopReason, reason, text } = await turn.result;
  say(reason ? `hames: ${reason}` : text);
  return stopReason === 'done' ? 0 : 1;
}
