import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { expect, test } from 'vitest';
import { newPlace } from '../../../test/support.ts';
import { scan } from './scripts.ts';

const FILES = {
  '.git/HEAD': '',
  'bin/main': `#!/usr/bin/env bash
    HERE="$(cd "$(dirname "\${BASH_SOURCE[0]}")" && pwd)"
    source "$HERE/lib.sh"
    [ -f setup.py ] && cat README.md >> out.txt`,
  'bin/lib.sh': 'f() { "${0%/*}/again"; . bin/lib.sh; }',
  'js/hook.mjs': "import { a } from './a.js';\nimport fs from 'node:fs';",
  'js/a.js': '',
  'py/hook.py': 'import json\nfrom util import x',
  'py/util.py': '',
  'package.json':
    '{"scripts": {"prelint": "sh a.sh", "lint": "npm run lint", "other": "sh b.sh", "outer": "npm run other", "all": "run-s o*"}}',
  Makefile: 'include rules.mk\n',
  '../home/own.sh': '"$CLAUDE_PROJECT_DIR/a.sh"',
};

const scripts = (...names) => names.map((name) => `package.json (script ${name})`);

test.each([
  ['./a.sh && bash -e b.sh data.txt | tee -a log.txt', ['a.sh', 'b.sh']],
  ['"${CLAUDE_PROJECT_DIR:-.}/with space.sh"', ['with space.sh']],
  ['cd "$(git rev-parse --show-toplevel)/sub" && X=1 timeout 5 ./a.sh', ['sub/a.sh']],
  ['bash -c \'source a.sh\'; sh < b.sh; echo "$(./c.sh)"', ['a.sh', 'b.sh', 'c.sh']],
  ['bin/main', ['bin/main', 'bin/lib.sh', 'bin/again']],
  ['node -r ./pre.cjs js/hook.mjs src/data.js', ['pre.cjs', 'js/hook.mjs', 'js/a.js']],
  [
    'uv run $CLAUDE_PROJECT_DIR/py/hook.py --x',
    ['py/hook.py', 'py/json.py', 'py/json/__init__.py', 'py/util.py', 'py/util/__init__.py'],
  ],
  ['npm run lint', ['.npmrc', ...scripts('prelint'), 'a.sh', ...scripts('lint', 'postlint')]],
  [
    'npm run -s outer -- "$FILE"',
    ['.npmrc', ...scripts('preouter', 'outer', 'preother', 'other'), 'b.sh', ...scripts('postother', 'postouter')],
  ],
  ['npm --prefix "$CLAUDE_PROJECT_DIR" t', ['.npmrc', ...scripts('pretest', 'test', 'posttest')]],
  ['yarn all', ['.npmrc', ...scripts('preall', 'all', '*', 'postall')]],
  ['npm run "$TASK"', ['.npmrc', ...scripts('*')]],
  ['make check', ['GNUmakefile', 'makefile', 'Makefile', 'rules.mk']],
  ['~/own.sh', ['a.sh']],
  ['jq -r .tool_input.file_path | xargs npx prettier --write src/', []],
  ['cat TODO.md; echo "see a.sh"; git diff -- a.py; eslint src', []],
  [['python3', '${CLAUDE_PROJECT_DIR}/a b.py'], ['a b.py']],
])('finds what %j runs', (given, expected) => {
  const { workspace: root, env } = newPlace();
  for (const [name, text] of Object.entries(FILES)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), text);
  }
  const hook = typeof given === 'string' ? { command: given } : { command: given[0]!, args: given.slice(1) };
  expect(scan({ ...hook, root }, env, [root]).files.map((path) => relative(root, path))).toEqual(expected);
});
