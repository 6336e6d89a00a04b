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

test('a hook or a setting that was gone before hames could hold it back does not come back either', async () => {
  const p = await project('git init -q; echo mine >.git/hooks/pre-push; git config alias.x "!echo \\"x\\""', {
    disable: ['protect', 'verification'],
    sandbox: 'none',
    mode: 'bypassPermissions',
  });
  const plant = `git remote add origin ../origin; git branch -m hooks/config; git init -q new; git init -q --bare bare
    git -C new config core.fsmonitor planted; mkdir .hames
    echo planted | tee .git/hooks/{pre-push,pre-commit} bare/hooks/update .hames/settings.json .mcp.json`;
  await p.turn(plant, 'rm -rf .git new bare .hames .mcp.json');
  await forkSession(p.at, { at: 1, dir: join(p.root, 'copy') });
  await p.undo({ to: 1 });
  for (const folder of ['.', '../copy']) {
    const found = p.sh(`cd ${folder}; grep -rl planted . || true; cat .git/hooks/pre-push; git remote; git x; ls`);
    expect(found).toBe('mine\norigin\nx\nbare\nnew\n');
  }
});

test('a fork knows what was held back after its step', async () => {
  const p = await project('');
  await p.turn('touch hook');
  const writer = await p.at.store.claim(p.at.id);
  await writer.append([{ type: 'custom', name: 'held_change', data: { path: join(p.workspace, 'hook') } }]);
  await writer.release();
  p.sh('rm hook');
  const fork = { ...p.at, id: (await forkSession(p.at, { at: 1 })).id };
  await undoSession(fork);
  await undoSession(fork, { to: 1 });
  expect(p.sh('ls')).toBe('');
});

test('a fork reads the long outputs that its history names', async () => {
  const p = await project('');
  await p.turn('seq 100000');
  const [path] = JSON.stringify(p.model.requests.at(-1).messages).match(/\/[\w/.-]*kept\/[\w/.-]*\w/);
  const { id } = await forkSession(p.at, { at: 2 });
  const model = scriptedModel([bash(`grep -cx 50000 ${path} >found`), 'Done.']);
  const { store, dataDir, workspace } = { ...p, ...p.at };
  await (await testAgent({ model, workspace, store, dataDir, disable: ['verification'] }, p).session(id)).run('Go.');
  expect(p.read('found')).toBe('1\n');
});

test("a copy has the user's hooks and settings, even if the session stored nothing", async () => {
  const p = await project('git init -q; echo mine | tee .git/hooks/pre-push .mcp.json');
  await p.turn();
  await forkSession(p.at, { at: 1, dir: join(p.root, 'copy') });
  expect(p.sh('cd ../copy; cat .git/hooks/pre-push .mcp.json')).toBe('mine\nmine\n');
});
