import { expect, test } from 'vitest';
import { withoutBrokenWord } from './broken-word.ts';
import { Fixture } from './files/fixture.ts';

test('a cut loses the key or password that it went through, and little else', () => {
  expect(withoutBrokenWord('password: p@ss(w0', 'end')).toBe('password: ');
  expect(withoutBrokenWord(`{"token":"${'eyJ.a-b_'.repeat(200)}`, 'end')).toBe('{"token":"');
  expect(withoutBrokenWord('\uFFFDrd!x rest', 'start')).toBe(' rest');
  expect(withoutBrokenWord('日本語の文', 'end')).toBe('日本語の文');
  expect(withoutBrokenWord('1,'.repeat(500), 'end').length).toBeGreaterThan(850);
});

test('read and grep show no part of a key that lies across the end of a clipped line', async () => {
  const key = 'Zq8vN2xLp0Rt7YbK4mWc9HdJ3sFg6AeU';
  const line = (before) => `${'word '.repeat(before / 5)}${key} and more`;
  const f = new Fixture({ wide: line(1970), narrow: line(470) });
  const shown = [await f.text('read', { path: 'wide' }), await f.text('grep', { pattern: 'more', path: 'narrow' })];
  for (const text of shown) expect(text).toMatch(/word … \[clipped/);
});
