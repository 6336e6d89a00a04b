// A loop of your own, on the same log, sandbox and tools: the turn is done only when a command passes.
//   node examples/custom-loop.ts "Make the failing test pass." "npm test"
import { callModel, createAgent, type Ending, type EventOf, runCalls, runCommand, runHooks, type Turn } from 'hames';

const [task = 'Make the failing test pass.', check = 'npm test'] = process.argv.slice(2);

// It keeps no state and starts with whatever the log left open, so a killed run resumes like any other.
async function* untilItPasses(turn: Turn): AsyncGenerator<EventOf<'reply'>, Ending, void> {
  for (;;) {
    await runCalls(turn);
    if (!turn.history.needsReply) {
      const { code, output } = await runCommand(turn.sandbox!, check, { signal: turn.signal });
      if (code === 0) return { stopReason: 'done' };
      await turn.append({ type: 'note', source: 'check', text: `${check} fails:\n${output.toString().slice(-2000)}` });
    }
    // Limits and the repeat guard are hooks.
    const ending = await runHooks(turn, 'beforeStep');
    if (ending) return ending;
    yield await callModel(turn);
  }
}

await using agent = createAgent({ workspace: '.', loop: untilItPasses });
const { stopReason, text } = await agent.run(task);
console.log(`${stopReason}: ${text}`);
