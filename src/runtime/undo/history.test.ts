import { expect, test } from 'vitest';
import { GIT, project } from '../../../test/undo-support.ts';

const REPOSITORY = `git init -q -b main; echo one >a; git add .; ${GIT} commit -qm one
  git switch -qc side; ${GIT} commit -qm side --allow-empty; git switch -q main; echo two >a; ${GIT} stash -q`;
const STATE = 'git fsck --no-dangling; git show-ref; git stash list; git stash show -p; git reflog; git status -sb';
const PRUNE = 'git reflog expire --expire-unreachable=now side; git gc -q --prune=now';

test.each([
  ['refs and logs', '', ['rm -rf .git/refs/heads/* .git/refs/stash .git/logs']],
  ['packed refs', 'git gc -q', ['rm .git/packed-refs']],
  ['a packed branch', 'git gc -q', ['git branch -D side']],
  ['the index', 'echo b >b; git add b', ['rm .git/index']],
  ['a pruned stash', '', ['git stash clear; git gc -q --prune=now']],
  ['a stash that a later step pruned', 'git gc -q', ['git stash clear', PRUNE]],
])('brings back %s', async (_, more, commands) => {
  const p = await project(`${REPOSITORY}; ${more}`);
  const before = p.sh(STATE);
  await p.turn(...commands);
  expect(await p.undo()).toEqual({
    subject: expect.any(String),
    files: [{ path: '.git/', action: 'restored' }],
    conflicts: [],
    uncovered: [],
  });
  expect(p.sh(STATE)).toBe(before);
});

test('moves no branch that was made again, and says so', async () => {
  const p = await project(REPOSITORY);
  await p.turn('git branch -D side; touch b');
  p.sh('git branch side; git gc -q');
  expect((await p.undo()).notes).toEqual([expect.stringContaining('changed refs/heads/side')]);
  expect(p.sh('git log --format=%s side')).toBe('one\n');
});

test('does not bring back a branch that came and went within the turn', async () => {
  const p = await project(REPOSITORY);
  await p.turn('git branch brief; touch b', 'git branch -D brief');
  expect(await p.undo()).toMatchObject({ files: [{ path: 'b' }] });
});

test.each([
  ['git switch -q side', /HEAD moved from main \(\w{7}\) to side \(\w{7}\)/],
  [`${GIT} commit -qm two --allow-empty`, /HEAD moved from main \(\w{7}\) to main/],
  ['sed -i s/main/trunk/ .git/HEAD', /to trunk \(which does not exist\)/],
  ['git branch -f side main', /changed refs\/heads\/side/],
  ['sed -i s/DIRC/dirc/ .git/index', /changed the index/],
])('says what `%s` did, which it leaves', async (command, note) => {
  const p = await project(REPOSITORY);
  await p.turn(command);
  expect(await p.undo()).toMatchObject({ files: [], notes: [expect.stringMatching(note)] });
});
