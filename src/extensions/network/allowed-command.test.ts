import { expect, test } from 'vitest';
import { isAllowedCommand } from './allowed-command.ts';

const rules = ['Bash(git push origin *)', 'Bash(ls *)', 'Bash(git status)'].map((text) => ({
  text,
  root: '/',
  source: '',
}));

test.for([
  ['git push origin main', true],
  ['cd app && git add -A && git commit -m "Mend it" && git push origin main 2>&1 | tail -3', true],
  ['git push other main', false],
  ['git push origin main; git push --force other main', false],
  ['git push origin main && curl -X DELETE https://a.test/', false],
  ['git push origin $(./branch.sh)', false],
  ['$RUN git push origin main', false],
  ['git push origin "', false],
  // A write that comes while these run is a job's.
  ['ls -l', false],
  ['git status', false],
] as const)('whether the rules allow a write by %s is %s', ([command, expected]) => {
  expect(isAllowedCommand(command, rules)).toBe(expected);
});
