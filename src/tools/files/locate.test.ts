import { execFileSync } from 'node:child_process';
import { chmodSync, renameSync, symlinkSync } from 'node:fs';
import { expect, test } from 'vitest';
import { runCommand } from '../../sandbox/run.ts';
import { Fixture } from './fixture.ts';

const calls = (path) => [
  ['read', { path }],
  ['write', { path, content: 'new' }],
  ['edit', { path, old_string: 'private', new_string: 'new' }],
  ['grep', { path, pattern: 'private' }],
  ['glob', { path, pattern: '*' }],
];

test('every tool refuses the rest of the home folder, by name or through a link', async () => {
  const f = new Fixture({ '../docs/note.txt': 'private' });
  const note = f.path('../docs/note.txt');
  symlinkSync(note, f.path('link'));
  symlinkSync('../docs', f.path('folder'));
  symlinkSync('link', f.path('chain'));
  for (const path of ['~/docs/note.txt', '../docs/note.txt', note, 'link', 'folder/note.txt', 'chain']) {
    for (const [name, input] of calls(path)) {
      const text = await f.text(name, input);
      expect(text).toMatch(/^ERROR: .*--add-dir/);
      expect(text).toContain(note);
    }
  }
  for (const pattern of ['~/docs/*', '../docs/*', 'folder/*'])
    expect(await f.text('glob', { pattern })).toMatch(/--add-dir/);
  expect(await f.text('grep', { pattern: 'private' })).toMatch(/^No matches/);
  expect(f.get(note)).toBe('private');
});

test('a denied file is denied through a link, and is left out of searches', async () => {
  const f = new Fixture({ 'keys/denied': 'private', 'keys/open': 'private' });
  const { refusal } = f.sandbox;
  f.sandbox.refusal = (path, access) => (path.endsWith('/denied') ? 'Denied.' : refusal(path, access));
  symlinkSync('keys/denied', f.path('link'));
  symlinkSync('keys/open', f.path('denied'));
  for (const call of calls('link')) expect(await f.text(...call)).toBe('ERROR: link leads to keys/denied. Denied.');
  for (const call of calls('denied')) expect(await f.text(...call)).toMatch(/Denied/);
  expect(await f.text('grep', { pattern: 'private' })).toBe('keys/open:1:private');
  expect(await f.text('glob', { pattern: '*' })).toBe('keys/open');
});

test('a folder that becomes a link after it was judged is judged again', async () => {
  const f = new Fixture({ 'sub/a': '', '../outside/a': '' });
  await runCommand(f.sandbox, 'mkdir -p ~/outside');
  f.before('mv -f', () => {
    renameSync(f.path('sub'), f.path('was'));
    symlinkSync('../outside', f.path('sub'));
  });
  expect(await f.text('write', { path: 'sub/new', content: 'x' })).toMatch(/^ERROR: .*--add-dir/);
  expect(f.names('../outside')).toEqual(['a']);
  expect((await runCommand(f.sandbox, 'ls -A ~/outside')).output.toString()).toBe('');
});

test('a job that keeps swapping a link leads no tool out', async () => {
  const f = new Fixture({ 'inside/a': 'public', '../outside/a': 'private' });
  const job = await f.sandbox.exec('while :; do ln -sfn inside way; ln -sfn ../outside way; done', { onOutput() {} });
  for (let round = 0; round < 10; round++) {
    for (const call of calls('way/a')) expect(await f.text(...call)).not.toMatch(/1[\t:]private/);
  }
  await job.kill();
  expect([f.get('../outside/a'), f.names('../outside')]).toEqual(['private', ['a']]);
});

test("paths mean what they mean to the sandbox's shell", async () => {
  const f = new Fixture({ 'deep/inner/x': '', 'deep/a': 'deep', a: 'top' });
  symlinkSync('deep/inner', f.path('link'));
  expect(await f.text('read', { path: 'link/../a' })).toBe('[a leads to deep/a.]\n1\tdeep');
  expect(await f.text('read', { path: '~/project/a' })).toBe('1\ttop');
  await runCommand(f.sandbox, 'echo scratch >/tmp/scratch');
  expect(await f.text('read', { path: '/tmp/scratch' })).toBe('1\tscratch');
  expect(await f.text('write', { path: '/usr/new', content: '' })).toMatch(/^ERROR: .*read-only/);
});

test.each(['-rf', '-', 'a b', "it's $(x) `y`", 'two\nlines\n', 'back\\slash', '*', 'é'.repeat(127)])(
  'the name %j is only a name',
  async (name) => {
    const f = new Fixture();
    const path = `${name}/${name}`;
    const shown = name.includes('\n') ? JSON.stringify(path) : path;
    await f.call('write', { path, content: 'one' });
    symlinkSync(path, f.path('link'));
    await f.call('edit', { path: 'link', old_string: 'one', new_string: 'two' });
    expect([f.get(path), f.names(name)]).toEqual(['two', [name]]);
    expect(await f.text('read', { path })).toBe('1\ttwo');
    expect(await f.text('grep', { path: name, pattern: 'two' })).toBe(`${shown}:1:two`);
    expect(await f.text('glob', { pattern: '*' })).toBe(shown);
  },
);

test('a name that looks the same is used, unless an exact one exists or it has a rival', async () => {
  const f = new Fixture({
    'cafe\u0301/Shot 1\u202FPM.txt': 'found',
    'a b': 'exact',
    'a\u00A0b': 'other',
    'x\u00A0y': '',
    'x\u202Fy': '',
  });
  const path = 'caf\u00E9/Shot 1 PM.txt';
  expect(await f.text('read', { path })).toBe(
    '[That name is spelled "cafe\\u0301/Shot 1\\u202fPM.txt" on disk.]\n1\tfound',
  );
  await f.call('write', { path, content: 'new' });
  expect(f.get('cafe\u0301/Shot 1\u202FPM.txt')).toBe('new');
  expect(await f.text('read', { path: 'a b' })).toBe('1\texact');
  expect(await f.text('read', { path: 'x y' })).toMatch(/^ERROR: .*Similar names: x\u00A0y, x\u202Fy/);
});

test('a missing path gets three similar names', async () => {
  const f = new Fixture({ 'src/README.md': '', 'src/reader.ts': '', 'src/readme.markdown': '', 'src/zzzzzzzzzzz': '' });
  expect(await f.text('read', { path: 'src/readme.md' })).toBe(
    'ERROR: src/readme.md does not exist. Similar names: src/README.md, src/readme.markdown, src/reader.ts',
  );
  expect(await f.text('grep', { path: 'scr/deep', pattern: 'a' })).toMatch(/Similar names: src\/$/);
});

test('pipes, devices, loops, closed files and impossible paths are refused', async () => {
  const f = new Fixture({ closed: 'private' });
  execFileSync('mkfifo', [f.path('pipe')]);
  symlinkSync('loop', f.path('loop'));
  chmodSync(f.path('closed'), 0);
  const cases = {
    pipe: /pipe/,
    loop: /loop of/,
    closed: /Permission/,
    'a\0b': /NUL/,
    ['a'.repeat(5000)]: /4096 bytes/,
  };
  for (const [path, message] of Object.entries(cases)) {
    for (const call of calls(path)) expect(await f.text(...call)).toMatch(message);
  }
  expect(await f.text('read', { path: '/dev/zero' })).toMatch(/device/);
  expect(await f.text('grep', { pattern: 'private' })).toMatch(/^No matches.*\n.*some files could not be read/);
});
