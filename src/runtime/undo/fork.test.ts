import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bash, testAgent, wordsIn } from '../../../test/support.ts';
import { contentOf, GIT, project } from '../../../test/undo-support.ts';
import { scriptedModel } from '../../testing/scripted-model.ts';
import { forkSession, undoSession } from './api.ts';

async function original() {
  const p = await project(`echo 0 >a; git init -q; git add .; ${GIT} commit -qm one`);
  await p.turn('echo 1 >a', 'echo 2 >a');
  await p.turn('echo 4 >a');
  return p;
}

test.each([0, 1, 3, 5])("a fork at step %i extends the original's requests, and has nothing later", async (at) => {
  const p = await original();
  const { id } = await forkSession(p.at, { at });
  expect((await (await p.agent.session(id)).run('Another way.')).stopReason).toBe('done');
  const request = p.model.requests.at(-1);
  const earlier = await p.session.request(Math.max(at, 1));
  expect(request.messages.filter(({ role }) => role === 'assistant')).toHaveLength(at);
  expect(JSON.stringify(request.messages).match(/"Go\."/g)).toHaveLength(at > 3 ? 2 : 1);
  if (at > 0) expect({ ...request, messages: request.messages.slice(0, earlier.messages.length) }).toEqual(earlier);
  expect(wordsIn(request).includes('Files may have changed')).toBe(at < 5);
  expect(p.read('a')).toBe('4\n');
});

test('with its files, the workspace goes back, which either session can take further', async () => {
  const p = await original();
  const { id } = await forkSession(p.at, { at: 1, files: true });
  expect(p.read('a')).toBe('1\n');
  await undoSession({ ...p.at, id });
  expect(p.read('a')).toBe('0\n');
  await undoSession({ ...p.at, id }, { redo: true });
  await p.undo({ redo: true });
  expect(p.read('a')).toBe('4\n');
});

test('into a new folder, it has a repository of its own and leaves the original alone', async () => {
  const p = await original();
  const before = contentOf(p.workspace);
  const dir = join(p.root, 'copy');
  await expect(forkSession(p.at, { at: 2, dir: p.root })).rejects.toThrow('new or empty');
  const { id } = await forkSession(p.at, { at: 2, dir });
  const model = scriptedModel([bash('echo more >>a'), 'Done.']);
  const { store, dataDir } = p.at;
  await (await testAgent({ model, workspace: dir, store, dataDir, disable: ['verification'] }, p).session(id)).run();
  expect(wordsIn(model.requests[0])).toContain(`The workspace is now ${dir}`);
  expect(p.sh('cd ../copy; cat a; git log --format=%s')).toBe('2\nmore\none\n');
  await undoSession({ ...p.at, id }, { to: 0 });
  expect(p.sh('cat ../copy/a')).toBe('2\n');
  expect(contentOf(p.workspace)).toEqual(before);
});

test('a git hook that was held back comes back neither with a fork nor with an undo', async () => {
  const p = await project('');
  await p.turn('mkdir new; cd new; git init -q --template=; mkdir .git/hooks; install /dev/null .git/hooks/pre-commit');
  await p.session.deny().result;
  await forkSession(p.at, { at: 1, dir: join(p.root, 'copy') });
  await p.undo();
  await p.undo({ to: 1 });
  expect(p.sh('cat new/.git/HEAD ../copy/new/.git/HEAD | wc -l; find .. -path "*/.git/hooks/*"')).toBe('2\n');
});
