import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { bash, cli, newPlace, provider } from './support.ts';

test('the built command line stops a commit that holds a key, and tells the user how to allow it', async () => {
  const place = newPlace();
  const git = (...args) => execFileSync('git', args, { cwd: place.workspace, env: place.env, encoding: 'utf8' });
  git('init', '-q');
  const commit = `printf 'ghp_%s' wWPw5k4aXcaT4fNP0UcnZwJUVFk6LO0pINUx >fixture; git add -A; git -c user.name=A -c user.email=a@b.c commit -m x`;
  const fake = await provider([bash(commit), 'Stopped.', 'Checked.', bash(commit), 'Done.', 'Checked.']);
  const run = (...flags) => cli(place, ['run', ...flags, 'Commit.'], { env: fake.env });

  expect((await run()).stderr).toMatch(/fixture:1 \(github\).*--allow 'CommitSecret\(PATH\)'/);
  expect(git('rev-list', '--all', '--count')).toBe('0\n');
  expect((await run('--allow', 'CommitSecret(fixture)')).code).toBe(0);
  expect(git('rev-list', '--all', '--count')).toBe('1\n');
});
