import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bash, call, newPlace, testAgent, wordsIn } from '../../../test/support.ts';
import { scriptedModel } from '../../testing/scripted-model.ts';

async function hold(step, options = {}) {
  const place = newPlace();
  const model = scriptedModel((_, index) => (index === 0 ? step : 'Done.'));
  const agent = () => testAgent({ model, workspace: place.workspace, disable: ['verification'], ...options }, place);
  const result = await agent().run('Go.');
  return { result, model, at: (path) => join(place.workspace, path), later: () => agent().session(result.sessionId) };
}

const HOOK = bash('git init -q && echo "echo checked" > .git/hooks/pre-commit && chmod +x .git/hooks/pre-commit');

test('a held hook is shown whole when the model stops, and written once approved', async () => {
  const { result, at, later, model } = await hold(HOOK);
  expect(result).toMatchObject({
    stopReason: 'waiting',
    text: 'Done.',
    waiting: [{ kind: 'change', detail: 'echo checked\n' }],
  });
  expect(existsSync(at('.git/hooks/pre-commit'))).toBe(false);
  expect(await (await later()).approve().result).toMatchObject({ stopReason: 'done' });
  expect([
    readFileSync(at('.git/hooks/pre-commit'), 'utf8'),
    statSync(at('.git/hooks/pre-commit')).mode & 0o100,
  ]).toEqual(['echo checked\n', 0o100]);
  expect(wordsIn(model.requests.at(-1))).toContain('it is done');
});

test('a denied change stays out, and costs no further step', async () => {
  const { at, later } = await hold(HOOK);
  expect(await (await later()).deny().result).toMatchObject({ stopReason: 'done', text: 'Done.', usage: { steps: 0 } });
  expect(existsSync(at('.git/hooks/pre-commit'))).toBe(false);
});

test('of git settings, just the keys that were shown are set, also when approved at once', async () => {
  const shown = [];
  const onApproval = ({ detail }) => (shown.push(detail), { approved: true });
  const { result, at } = await hold(bash('git init -q && git config core.pager ./pager && git remote add origin /x'), {
    onApproval,
  });
  expect([result.stopReason, shown]).toEqual(['done', ['core.pager = ./pager']]);
  expect(execFileSync('git', ['config', '--file', at('.git/config'), '--list'], { encoding: 'utf8' })).toMatch(
    /core\.pager=\.\/pager/,
  );
});

test('a file that the user saved meanwhile is not overwritten', async () => {
  const { at, later, model } = await hold(
    call('write', { path: '.hames/settings.json', content: '{"sandbox": "none"}' }),
  );
  mkdirSync(at('.hames'), { recursive: true });
  writeFileSync(at('.hames/settings.json'), '{}');
  await (await later()).approve().result;
  expect([readFileSync(at('.hames/settings.json'), 'utf8'), wordsIn(model.requests.at(-1))]).toEqual([
    '{}',
    expect.stringContaining('has changed since'),
  ]);
});
