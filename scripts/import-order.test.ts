import { spawnSync } from 'node:child_process';
import { appendFileSync, mkdirSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { expect, test } from 'vitest';

const root = dirname(import.meta.dirname);

/** Importer, imported, the rule that this breaks if any, and whether only a type is imported. */
const IMPORTS = [
  ['cli/a', 'runtime/a', null],
  ['cli/a', 'protocol/a', null],
  ['cli/a', 'index', null],
  ['runtime/a', 'session/a', null],
  ['tools/a', 'extensions/a', null],
  ['models/a', 'models/b', null],
  ['testing/a', 'cli/a', null],
  ['cli/demo/a', 'testing/a', null],
  ['harness/a.test', 'testing/a', null],
  ['harness/value', 'harness/type', null],
  ['harness/type', 'harness/value', null, 'type'],
  ['protocol/b', 'session/a', 'imports-point-down'],
  ['harness/a', 'tools/a', 'imports-point-down', 'type'],
  ['runtime/b', 'cli/a', 'imports-point-down'],
  ['tools/b', 'index', 'entry-point-stays-on-top'],
  ['models/a', 'sandbox/a', 'contracts-stay-apart'],
  ['cli/b', 'harness/a', 'ways-in-use-the-public-api'],
  ['server/a', 'session/a', 'ways-in-use-the-public-api'],
  ['cli/b', 'testing/a', 'testing-is-for-tests'],
  ['index', 'testing/b', 'testing-is-for-tests'],
  ['runtime/b', 'utils/a', 'every-folder-has-a-layer'],
  ['sandbox/ping', 'sandbox/pong', 'no-cycles'],
  ['sandbox/pong', 'sandbox/ping', null], // A cycle is reported once.
];

test('the import rules refuse each wrong import, and no right one', () => {
  const project = process.env.HOME;
  const append = (module, text) => {
    mkdirSync(dirname(join(project, 'src', module)), { recursive: true });
    appendFileSync(join(project, `src/${module}.ts`), text);
  };
  for (const [index, [from, to, , type = '']] of IMPORTS.entries()) {
    append(from, `import ${type} * as m${index} from './${relative(dirname(from), to)}.ts';\n`);
    append(to, 'export {};\n');
  }
  const args = ['src', '--config', join(root, '.dependency-cruiser.js'), '--output-type', 'json'];
  const { stdout } = spawnSync(join(root, 'node_modules/.bin/depcruise'), args, { cwd: project, encoding: 'utf8' });
  const found = JSON.parse(stdout).summary.violations.map(({ from, to, rule }) => `${from} ${to} ${rule.name}`);
  const expected = IMPORTS.filter(([, , rule]) => rule).map(
    ([from, to, rule]) => `src/${from}.ts src/${to}.ts ${rule}`,
  );
  expect(found.sort()).toEqual(expected.sort());
});
