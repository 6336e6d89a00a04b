import { appendFileSync, truncateSync } from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { RESULT_BYTES } from '../../harness/tool.ts';
import { Fixture } from './fixture.ts';

const grep = (f, pattern, more) => f.text('grep', { pattern, ...more });

test('gives path, line and text in order, with context on request', async () => {
  const f = new Fixture({ 'b.ts': 'x\nhit\ny\nz\nw\nhit\n', 'a/c.js': 'hit', 'a.ts': '--flag hit\n' });
  expect(await grep(f, 'hit')).toBe('a/c.js:1:hit\na.ts:1:--flag hit\nb.ts:2:hit\nb.ts:6:hit');
  expect(await grep(f, 'hit', { path: 'b.ts', context: 1 })).toBe(
    'b.ts-1-x\nb.ts:2:hit\nb.ts-3-y\n--\nb.ts-5-w\nb.ts:6:hit',
  );
  expect(await grep(f, '--flag')).toBe('a.ts:1:--flag hit');
  expect(await grep(f, '(?<=flag )hit')).toBe('a.ts:1:--flag hit');
  expect(await grep(f, 'hit', { glob: '!*.ts', path: '' })).toBe('a/c.js:1:hit');
});

test('finds text however it was saved', async () => {
  const f = new Fixture({
    a: '\uFEFFhit\r\n',
    b: Buffer.from('\uFEFFhit\r\n', 'utf16le'),
    c: Buffer.from('\xE9\nhit', 'latin1'),
  });
  expect(await grep(f, '^hit$')).toBe('a:1:hit\nb:1:hit\nc:2:hit');
});

test('skips ignored files and .git whatever the glob, and searches those that are named', async () => {
  const f = new Fixture({
    '.gitignore': 'dist\n*.log\n',
    '.env': 'hit',
    'a.log': 'hit',
    'dist/a': 'hit',
    'sub/.git/a': 'hit',
  });
  for (const glob of [undefined, '*', '**/*']) expect(await grep(f, 'hit', { glob })).toBe('.env:1:hit');
  expect(await grep(f, 'hit', { glob: '*.log' })).toMatch(/^No matches. Files that .gitignore lists were skipped/);
  expect(await grep(f, 'hit', { path: 'a.log' })).toBe('a.log:1:hit');
  expect(await grep(f, 'hit', { path: 'dist' })).toBe('dist/a:1:hit');
  expect(await grep(f, 'hit', { path: 'sub/.git' })).toBe('sub/.git/a:1:hit');
});

test('searches saved output outside the workspace, also with a NUL in it', async () => {
  const f = new Fixture();
  const path = await f.sandbox.keep('output.txt', 'a\0b\nFAIL here\n');
  expect(await grep(f, 'FAIL', { path })).toBe(`${path}:2:FAIL here`);
});

test.each([3, 200])('gives the first hundred matches of %i files', async (count) => {
  const names = Array.from({ length: count }, (_, index) => `f${1000 + index}`);
  const f = new Fixture(Object.fromEntries(names.map((name) => [name, 'hit\n'.repeat(50)])));
  const lines = names
    .slice(0, 2)
    .flatMap((name) => Array.from({ length: 50 }, (_, index) => `${name}:${index + 1}:hit`));
  expect((await grep(f, 'hit')).split('\n')).toEqual([...lines, expect.stringMatching(/^\[Cut after 100 matches/)]);
});

test('exactly a hundred matches are not called cut', async () => {
  expect(await grep(new Fixture({ a: 'hit\n'.repeat(100) }), 'hit')).toMatch(/a:100:hit$/);
});

test('long lines are clipped, and the result stays within its limit', async () => {
  const f = new Fixture({ a: `hit ${'x'.repeat(5e6)}\n`, b: `hit${'語'.repeat(600)}\n`.repeat(90) });
  const text = await grep(f, 'hit');
  expect(text.split('\n')[0]).toBe('a:1:hit … [clipped]');
  expect(text).toMatch(/\[Cut after \d+ matches/);
  expect(Buffer.byteLength(text)).toBeLessThanOrEqual(RESULT_BYTES);
});

test('binaries do not garble the results', async () => {
  const late = `hit\n${'x\n'.repeat(1e5)}\0hit`;
  const f = new Fixture({ a: 'hit\0', b: late, c: 'hit', d: late });
  expect(await grep(f, 'hit')).toBe('b:1:hit\nc:1:hit\nd:1:hit');
});

test('a line of 2 GB ends the search with a notice', async () => {
  const f = new Fixture({ a: 'hit\n' });
  truncateSync(f.path('a'), 2 ** 31);
  appendFileSync(f.path('a'), '\nhit\n');
  expect(await grep(f, 'hit', { path: 'a' })).toMatch(/^a:1:hit\n\[The results are incomplete: .*memory/);
});

test('a bad pattern says how to mend it', async () => {
  const f = new Fixture({ a: 'f(x)\n' });
  expect(await grep(f, 'f(')).toMatch(/^ERROR: .*backslash[^]*unclosed group/);
  expect(await grep(f, 'a\nb')).toMatch(/^ERROR: .*line break/);
  expect(await grep(f, 'a\\nb')).toMatch(/^ERROR: .*line break/);
  expect(await grep(f, 'a'.repeat(20_000))).toMatch(/^ERROR: .*up to 16384/);
});

test('a search that takes too long is stopped with a notice, and an interrupted one at once', async () => {
  const f = new Fixture({ a: 'hit' });
  await f.sandbox.start();
  const hang = (then) =>
    f.before('HAMES_RG', () => {
      then();
      return 'sleep 600';
    });
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => vi.useRealTimers());
  hang(() => vi.advanceTimersByTime(30_000));
  expect(await grep(f, 'hit')).toMatch(/incomplete: the search was stopped after 30 seconds/);
  const controller = new AbortController();
  f.signal = controller.signal;
  hang(() => controller.abort(new Error('Interrupted.')));
  expect(await grep(f, 'hit')).toBe('ERROR: Interrupted.');
});
