import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { offload } from './offload.ts';

test('shows both ends and the line that matters, with its number, among many that only look alarming', async () => {
  const lines = Array.from({ length: 4000 }, (_, index) => `${index + 1} checked the error handler of module ${index}`);
  lines[2344] = 'AssertionError: expected 3 to be 4';
  const cut = await offload(`${lines.join('\n')}\n`, undefined);
  const [, first, last] = /lines (\d+) to (\d+)/.exec(cut);
  expect(cut).toContain(`${lines[first - 2]}\n[Cut `);
  expect(cut).toContain(`[The end of the output:]\n${lines[last]}\n`);
  expect(cut).toContain('\n2345: AssertionError: expected 3 to be 4\n');
  expect(cut.startsWith(lines[0]) && cut.endsWith(`${lines.at(-1)}\n`)).toBe(true);
});

test('stays near 8 KB and cuts no character in half', async () => {
  const piece = fc.constantFrom('😀', '語', 'a', '\n', ' error: 😀', 'FAIL');
  await fc.assert(
    fc.asyncProperty(fc.array(piece, { minLength: 1, maxLength: 30 }), async (pieces) => {
      const cut = await offload(pieces.join('').repeat(Math.ceil(40_000 / pieces.length)), undefined);
      expect(cut.isWellFormed() && !cut.includes('\ufffd')).toBe(true);
      expect(Buffer.byteLength(cut)).toBeLessThan(9000);
    }),
    { numRuns: 200, seed: 3 },
  );
});

test('gives the details of a failure, counts those like it, and leaves out tests that passed', async () => {
  const passing = Array.from({ length: 1000 }, (_, index) => `ok ${index} throws RangeError\n`).join('');
  const failing = (n) => `not ok ${n} is equal\n  expected: ${n}\n  actual: 0\n`;
  const cut = await offload(passing + failing(1) + passing + failing(2) + passing, undefined);
  expect(cut).toContain(
    'errors:]\n1001: not ok 1 is equal [and 1 more like it]\n1002:   expected: 1\n1003:   actual: 0\n[The end',
  );
});
