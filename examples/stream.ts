// The whole harness in the current folder, followed event by event.
//   node examples/stream.ts "Count the lines of code."
import { createAgent } from 'hames';

await using agent = createAgent({ workspace: '.' });
const session = await agent.session();
const turn = session.send(process.argv[2] ?? 'Say what is in this folder.');

for await (const event of turn) {
  if (event.type === 'text_delta') process.stdout.write(event.text);
  if (event.type === 'tool_call') console.log(`\n[${event.name}]`);
}

const { stopReason, usage } = await turn.result;
console.log(`\n${stopReason} after ${usage.steps} steps; go on with: hames run --resume ${session.id} "…"`);
