import { expect, test } from 'vitest';
import { cameBack } from './model.ts';
import { table } from './report.ts';
import { billedTokens } from './wire.ts';

const body = (value) => Buffer.from(JSON.stringify(value));

test('a result counts only when the output is in the request, not just the command', () => {
  const step = { command: 'seq 2', proofs: ['1\n2'] };
  expect(cameBack(step, body({ command: 'seq 2', result: '1\n2\n' }))).toBe(true);
  expect(cameBack(step, body({ command: 'seq 2', result: 'denied' }))).toBe(false);
});

test('a repeated prefix is billed at a tenth, wherever the cache mark and the keys are', () => {
  const [text, system] = ['x'.repeat(4000), 'y'.repeat(4000)];
  const marked = { role: 'user', content: [{ type: 'text', text, cache_control: { type: 'ephemeral' } }] };
  const first = body({ messages: [marked], system });
  const messages = [
    { role: 'user', content: text },
    { role: 'assistant', content: text },
  ];
  expect(billedTokens([first])).toBeCloseTo(2000 * 1.25, -2);
  expect(billedTokens([first, body({ messages, system })])).toBeCloseTo(2000 * 1.25 + 2000 * 0.1 + 1000 * 1.25, -2);
  expect(billedTokens([first, body({ messages, system: `z${system}` })])).toBeCloseTo(5000 * 1.25, -2);
});

test('the table sets medians against the best peer that has a figure', () => {
  const text = table(['hames', 'a', 'b', 'c'], [['Start', { hames: [900, 40, 60, 10], a: [300], b: [200] }]]);
  expect(text.split('\n')[2].replace(/ +/g, ' ')).toBe('| Start | 50 | 300 | 200 | - | 0.25 (b) |');
});
