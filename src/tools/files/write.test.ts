import { createHash } from 'node:crypto';
import { chmodSync, linkSync, lstatSync, statSync, symlinkSync, truncateSync } from 'node:fs';
import { expect, test } from 'vitest';
import { noSandbox } from '../../sandbox/none.ts';
import { Fixture } from './fixture.ts';

const write = (f, content, path = 'a.txt') => f.text('write', { path, content });
const overwrite = async (f, content, path = 'a.txt') => {
  await f.call('read', { path });
  return write(f, content, path);
};

test('creates a file and its folders, and logs its hash', async () => {
  const f = new Fixture({ plain: '' });
  const { text, data } = await f.call('write', { path: 'a/b/c.txt', content: "é $& '$(x)'\n" });
  expect(text).toBe('Created a/b/c.txt (13 bytes).');
  const hash = createHash('sha256').update(f.get('a/b/c.txt')).digest('hex');
  expect(data).toEqual({ path: f.path('a/b/c.txt'), hash, wrote: true });
  expect([f.get('a/b/c.txt'), f.names('a/b')]).toEqual(["é $& '$(x)'\n", ['c.txt']]);
  expect(statSync(f.path('a/b/c.txt')).mode).toBe(statSync(f.path('plain')).mode);
  expect(await write(f, '', 'a/b/c.txt')).toBe('Replaced a/b/c.txt (0 bytes).');
  expect(f.get('a/b/c.txt')).toBe('');
});

test('an unread or changed file is not overwritten, also after a restart', async () => {
  const f = new Fixture({ 'a.txt': 'one' });
  expect(await write(f, 'x')).toMatch(/^ERROR: a.txt exists and you have not read it/);
  await f.call('edit', { path: 'a.txt', old_string: 'one', new_string: 'two' });
  expect(await write(f, 'x')).toMatch(/^ERROR: .*have not read it/);
  await f.call('read', { path: './a.txt' });
  f.restart();
  expect(await write(f, 'three', f.path('a.txt'))).toMatch(/^Replaced a.txt/);
  f.put({ 'a.txt': 'yours' });
  f.restart();
  expect(await write(f, 'x')).toMatch(/^ERROR: a.txt has changed since you read it/);
  expect(f.get('a.txt')).toBe('yours');
});

test.each([
  ['saved', { 'a.txt': 'old' }],
  ['created', {}],
])('a file %s at the last moment is not overwritten', async (_, files) => {
  const f = new Fixture(files);
  f.before('mv -f', () => f.put({ 'a.txt': 'mine' }));
  expect(await overwrite(f, 'new')).toMatch(/^ERROR: .*Nothing was written/);
  expect([f.get('a.txt'), f.names()]).toEqual(['mine', ['a.txt']]);
});

test.each([
  ['runs out of room', (script) => `trap '' XFSZ; ulimit -f 1\n${script}`, /File too large/],
  ['gets only part of its content', (script) => `exec < <(head -c 10)\n${script}`, /incomplete/],
  ['is terminated', (script) => script.replace('mv -f', () => 'kill $$; mv -f'), /exit code/],
])('a write that %s leaves the old content and nothing else', async (_, spoil, message) => {
  const f = new Fixture({ 'a.txt': 'old' });
  f.before('mv -f', spoil);
  expect(await overwrite(f, 'x'.repeat(5000))).toMatch(message);
  expect([f.get('a.txt'), f.names()]).toEqual(['old', ['a.txt']]);
});

test('keeps a private mode, and writes through a link to a missing file', async () => {
  const f = new Fixture({ 'a.txt': 'old' });
  chmodSync(f.path('a.txt'), 0o600);
  await overwrite(f, 'new');
  expect([f.get('a.txt'), statSync(f.path('a.txt')).mode & 0o777]).toEqual(['new', 0o600]);
  symlinkSync('sub/target', f.path('link'));
  expect(await write(f, 'xy', 'link')).toBe('Created link (which leads to sub/target) (2 bytes).');
  expect([f.get('sub/target'), lstatSync(f.path('link')).isSymbolicLink()]).toEqual(['xy', true]);
});

test('a hard link does not carry a write to its other names', async () => {
  const f = new Fixture({ '../store/a.txt': 'old' });
  linkSync(f.path('../store/a.txt'), f.path('a.txt'));
  expect(await overwrite(f, 'new')).toMatch(/old content stays under 1 hard link/);
  expect([f.get('a.txt'), f.get('../store/a.txt')]).toEqual(['new', 'old']);
});

test('refuses read-only files, folders, and paths through a file', async () => {
  const f = new Fixture({ 'a.txt': 'old', 'sub/b': '' });
  chmodSync(f.path('a.txt'), 0o444);
  expect(await overwrite(f, 'new')).toMatch(/^ERROR: .*read-only. The file was not changed/);
  expect(await write(f, 'x', 'sub')).toMatch(/^ERROR: .*names a folder/);
  expect(await write(f, 'x', 'new/')).toMatch(/^ERROR: .*names a folder/);
  expect(await write(f, 'x', 'a.txt/c')).toBe('ERROR: a.txt/c cannot exist, because a.txt is not a folder.');
  expect([f.get('a.txt'), f.names()]).toEqual(['old', ['a.txt', 'sub']]);
});

test('keeps what read does not show: line endings and the byte order mark', async () => {
  const f = new Fixture({
    'a.txt': '\uFEFFa\r\n',
    wide: Buffer.from('\uFEFFa\n', 'utf16le'),
    legacy: Buffer.from('caf\xE9', 'latin1'),
  });
  expect(await overwrite(f, 'b\nc\n')).toMatch(/keeping its CRLF line endings and UTF-8 byte order mark/);
  await overwrite(f, 'é\n', 'wide');
  expect([f.get('a.txt'), f.get('wide', 'utf16le')]).toEqual(['\uFEFFb\r\nc\r\n', '\uFEFFé\n']);
  expect(await overwrite(f, 'caf\uFFFD!', 'legacy')).toMatch(/^ERROR: legacy is not UTF-8/);
});

test('states its size limit', async () => {
  const f = new Fixture({ big: '' });
  truncateSync(f.path('big'), 2 ** 31);
  expect(await write(f, 'x'.repeat(2 ** 25 + 1))).toMatch(/^ERROR: .*limit of 32 MB/);
  expect(await write(f, 'x', 'big')).toMatch(/^ERROR: big holds 2 GB.*up to 32 MB/);
  expect(await f.text('edit', { path: 'big', old_string: 'a', new_string: 'b' })).toMatch(/up to 32 MB/);
});

test('works without a sandbox too', async () => {
  const f = new Fixture({ '../notes.txt': 'old' }, noSandbox);
  expect(await overwrite(f, 'new', '~/notes.txt')).toMatch(/^Replaced/);
  expect(await f.text('grep', { pattern: 'new', path: '~' })).toBe(`${f.home}/notes.txt:1:new`);
});
