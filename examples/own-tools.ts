// An agent with only your tools, and a typed result. It needs no workspace and no sandbox.
//   node examples/own-tools.ts
import { createAgent, defineTool } from 'hames';
import { z } from 'zod';

const orders = new Map([['A-17', { status: 'shipped', carrier: 'post' }]]);

const lookupOrder = defineTool({
  name: 'lookup_order',
  description: 'Find an order by its number.',
  input: z.object({ number: z.string() }),
  readOnly: true,
  run: ({ number }) => orders.get(number) ?? 'There is no such order.',
});

await using agent = createAgent({ tools: [lookupOrder] });
const { output, stopReason, reason } = await agent.run('Has order A-17 left the warehouse?', {
  output: z.object({ shipped: z.boolean() }),
});
console.log(output ? `shipped: ${output.shipped}` : `${stopReason}: ${reason}`);
