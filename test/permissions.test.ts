import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bash, call, cli, newPlace, provider } from './support.ts';

test('rules from flags hold through a plan and an edit that later processes approve', async () => {
  const place = newPlace();
  writeFileSync(join(place.workspace, 'key.pem'), 'hidden words');
  const write = call('write', { path: 'a', content: 'hello\n' });
  const { env } = await provider([
    bash('cat *.pem'),
    'I would write a.',
    bash('env rm key.pem'),
    write,
    'Done.',
    'Done.',
  ]);
  const rules = ['--deny', 'Bash(rm *)', '--deny', 'Read(*.pem)', '--ask', 'Edit(a)'];

  const planned = await cli(place, ['run', '--plan', ...rules, 'Go.'], { env });
  expect([planned.code, planned.stdout + planned.stderr]).toEqual([4, expect.stringContaining('I would write a.')]);
  const asked = await cli(place, ['approve'], { env });
  expect([asked.code, asked.stdout + asked.stderr]).toEqual([4, expect.stringContaining('+hello')]);
  expect((await cli(place, ['approve'], { env })).code).toBe(0);

  expect(readFileSync(join(place.workspace, 'a'), 'utf8')).toBe('hello\n');
  const { stdout: log } = await cli(place, ['log', '--json']);
  expect(log).toContain('falls under the rule Bash(rm *)');
  expect(log).not.toContain('hidden words');
});
