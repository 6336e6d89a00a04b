import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bash, call, newPlace, resultsIn, testAgent, wordsIn } from '../../test/support.ts';
import { scriptedModel } from '../testing/scripted-model.ts';

async function run(place, workspace, steps) {
  mkdirSync(workspace, { recursive: true });
  writeFileSync(join(workspace, 'invoice'), 'x');
  const model = scriptedModel((_, index) => steps[index] ?? 'Done.');
  await testAgent({ model, workspace }, place).run('File it.');
  return model.requests;
}

test.each(['work', 'home/code/inbox'])('nothing can be moved or written beside the workspace %s', async (name) => {
  const place = newPlace();
  const workspace = join(place.root, name);
  const steps = [
    bash('mkdir -p ../archive && mv invoice ../archive/'),
    call('write', { path: '../report.md', content: '' }),
  ];
  expect((await run(place, workspace, steps)).flatMap(resultsIn)).toEqual([
    expect.stringContaining('Read-only'),
    expect.stringContaining('--add-dir'),
  ]);
  expect(existsSync(join(workspace, 'invoice'))).toBe(true);
});

test('the model is told at once of a file that it put in the private home, and not of caches', async () => {
  const place = newPlace();
  const requests = await run(place, place.workspace, [
    bash('mkdir ~/.tool ~/go /tmp/only-inside'),
    bash('mkdir ~/Documents; mv invoice ~/Documents'),
    bash('true'),
  ]);
  expect(requests.slice(1, 4).map(wordsIn)).toEqual([
    '',
    expect.stringMatching(/will not find ".*\/home\/Documents".*--add-dir/),
    '',
  ]);
});
