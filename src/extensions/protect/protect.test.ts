import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { textOf } from '../../protocol/text.ts';
import { createAgent } from '../../runtime/agent.ts';
import { memoryStore } from '../../session/memory.ts';
import { scriptedModel } from '../../testing/scripted-model.ts';
import { applyHeld } from './held.ts';

const NAMES = { GIT_AUTHOR_NAME: 'A', GIT_COMMITTER_NAME: 'A', EMAIL: 'a@example.com' };
const INIT = 'git init -q -b main';
const COMMIT = 'git add -A; git commit -q --allow-empty -m next';
const REPO = `${INIT}; ${COMMIT}`;
const LOCAL = 'git -c protocol.file.allow=always';

let folder, workspace, agents, sandbox;
beforeEach(() => {
  folder = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'hames-protect-')));
  workspace = join(folder, 'work');
  fs.mkdirSync(workspace);
  agents = [];
});
afterEach(async () => {
  for (const agent of agents) await agent.close();
  vi.restoreAllMocks();
  fs.rmSync(folder, { recursive: true, force: true });
});

/** As the user, outside the sandbox. */
const sh = (script) =>
  execFileSync('bash', ['-ec', script], { cwd: workspace, env: { ...process.env, ...NAMES }, stdio: 'pipe' })
    .toString()
    .trim();
const exists = (path) => fs.lstatSync(join(workspace, path), { throwIfNoEntry: false }) !== undefined;
const read = (path) => fs.readFileSync(join(workspace, path), 'utf8');
const setting = (key, where = '.') => sh(`git -C ${where} config --get-all ${key} || true`);
const bash = (command) => ({ calls: [{ name: 'bash', input: { command: `set -e; ${command}` } }] });
const job = (command) => ({ calls: [{ name: 'bash', input: { command, background: true } }] });
const onGo = (command) => `until [ -e go ]; do sleep 0.01; done; ${command}; touch went`;

/** A reply may be a function, which runs while the model "thinks". */
function open(replies, options, id) {
  const model = scriptedModel((_, index) =>
    typeof replies[index] === 'function' ? replies[index]() : (replies[index] ?? 'Done.'),
  );
  const onApproval = () => ({ approved: false, by: 'the test' });
  const extensions = [{ name: 'peek', attach: (session) => ((sandbox = session.sandbox), { onApproval }) }];
  const env = { ...process.env, ...NAMES };
  const dataDir = join(folder, 'data');
  const agent = createAgent({
    model,
    workspace,
    dataDir,
    env,
    extensions,
    settings: false,
    disable: ['verification'],
    ...options,
  });
  agents.push(agent);
  return agent.session(id);
}

async function logOf(session) {
  const events = await Array.fromAsync(session.events());
  const results = events.filter(({ type }) => type === 'tool_result');
  const texts = (kind) =>
    events
      .filter(({ type, source }) => type === kind && source === 'protect')
      .map(({ text }) => text)
      .join('\n');
  const held = events.filter(({ name }) => name === 'held_change').map(({ data }) => data);
  return {
    results: results.map(({ content }) => textOf(content)),
    failed: results.filter(({ data }) => data?.exit !== 0).map(({ content }) => textOf(content)),
    warnings: texts('warning'),
    notes: texts('note'),
    held,
    paths: [...new Set(held.map(({ path }) => path.replace(`${workspace}/`, '')))].toSorted(),
  };
}

/** One turn, with a step for each command. */
async function run(commands, options) {
  const session = await open([commands].flat().map(bash), options);
  expect(await session.run('Go.')).toMatchObject({ stopReason: 'done' });
  return { session, ...(await logOf(session)) };
}

const QUIET = { failed: [], warnings: '', notes: '' };

describe('ordinary git is left alone', () => {
  test('init, commit, remote add, push -u, clone, branches and sparse checkout, with no stray files', async () => {
    const log = await run([
      `${INIT}; git config user.name B; git config user.email b@example.com; mkdir a; touch a/f; ${COMMIT}`,
      'git init -q --bare /tmp/origin.git; git remote add origin /tmp/origin.git; git push -q -u origin main',
      'git remote add web https://example.com/a.git; git remote add ssh git@example.com:a.git; git remote rename web site',
      'git checkout -q -b v1.2 --track main; git branch -m v1.3; git sparse-checkout set a; git sparse-checkout disable',
      'git clone -q -b main /tmp/origin.git copy; git clone -q --mirror /tmp/origin.git mirror; git gc -q',
    ]);
    expect(log).toMatchObject(QUIET);
    expect(setting('branch.main.remote')).toBe('origin');
    expect(fs.readdirSync(workspace)).toEqual(['.git', 'a', 'copy', 'mirror']);
  });

  test('worktrees and submodules', async () => {
    sh(REPO);
    const log = await run([
      `git worktree add -q one; cd one; ${COMMIT}`,
      'git worktree move one two; git worktree add -q /tmp/three',
      'git worktree remove two',
      `mkdir /tmp/lib; cd /tmp/lib; ${REPO}`,
      `${LOCAL} submodule -q add /tmp/lib deps/lib; ${COMMIT}`,
      `git mv deps/lib lib; ${COMMIT}`,
      'git submodule -q deinit lib',
      `${LOCAL} submodule -q update --init; git -C lib status`,
    ]);
    expect(log).toMatchObject(QUIET);
    expect(sh('git -C lib rev-parse --show-toplevel')).toBe(join(workspace, 'lib'));
  });

  test("moving, copying or deleting a nested repository that has the user's hooks and settings", async () => {
    sh(`mkdir a; cd a; ${REPO}; echo mine >.git/hooks/pre-push; git config alias.st status`);
    const log = await run(['git -C a config user.name B', 'mv a b', 'cp -r b c', 'rm -rf b']);
    expect(log).toMatchObject(QUIET);
    expect([read('c/.git/hooks/pre-push'), setting('alias.st', 'c'), exists('b')]).toEqual(['mine\n', 'status', false]);
  });

  test('a workspace without a repository starts no sandbox for a tool that needs none', async () => {
    const tools = [{ name: 'act', description: 'Acts.', input: { type: 'object' }, run: () => 'ok' }];
    const session = await open([{ calls: [{ name: 'act', input: {} }] }], { tools });
    const exec = vi.spyOn(sandbox, 'exec');
    await session.run('Go.');
    await session.close();
    expect(exec).not.toHaveBeenCalled();
  });
});

describe('hooks', () => {
  test('one in a new repository is taken back, kept, and both model and user are told', async () => {
    const { session, results, warnings, held } = await run(`${INIT}; echo 'echo hi' >.git/hooks/pre-commit`);
    expect(exists('.git/hooks/pre-commit')).toBe(false);
    expect(results[0]).toContain(
      `hames took back the change to ".git/hooks/pre-commit". The changed file is kept as ${held[0].kept}.`,
    );
    const place = `sandbox/kept/${session.id}/${basename(held[0].kept)}`;
    expect(warnings).toContain(place);
    expect(fs.readFileSync(join(folder, 'data', place), 'utf8')).toBe('echo hi\n');
  });

  test("a nested repository's hooks cannot be edited, removed, enabled or replaced by a link", async () => {
    sh(`mkdir lib; cd lib; ${INIT}; cd .git/hooks; for name in a b c d; do echo $name >$name; done; chmod +x a b`);
    const state = 'cd lib/.git/hooks; ls -l --time-style=+ a b c d; cat a b c d';
    const before = sh(state);
    const log = await run([
      'cd lib/.git/hooks; echo x >a; rm b; chmod +x c; ln -sf a d; touch new.sample',
      'mkdir mine; echo x >mine/pre-commit; rm -r lib/.git/hooks; ln -s ../../mine lib/.git/hooks',
    ]);
    expect(sh(state)).toBe(before);
    expect(new Set(log.held.map(({ kind }) => kind))).toEqual(new Set(['file', 'link', 'removal']));
    expect([exists('lib/.git/hooks/pre-commit'), read('mine/pre-commit')]).toEqual([false, 'x\n']);
  });

  test('in repositories that appear mid-session: nested, bare, or with a name that is not UTF-8', async () => {
    const log = await run(
      `for name in a/b $'\\xff'; do git init -q $name; echo x >$name/.git/hooks/pre-commit; done
       git init -q --bare bare; echo x >bare/hooks/update; git -C bare config core.fsmonitor ./x`,
    );
    expect(sh('find . -name pre-commit -o -name update; grep -r fsmonitor bare/config || true')).toBe('');
    expect(log.paths).toHaveLength(4);
    expect(log.notes).toContain('"a/b/.git/hooks/pre-commit"');
  });

  test("in a submodule's git folder, with the scan switched off", async () => {
    sh(`mkdir ../lib; (cd ../lib; ${REPO}); ${REPO}; ${LOCAL} submodule -q add ../lib deps/lib`);
    const command =
      'echo x >.git/modules/deps/lib/hooks/post-checkout; git -C deps/lib config core.pager x; git config alias.a b';
    const { paths } = await run(command, { disable: ['changes'] });
    expect(paths).toEqual(['.git/config', '.git/modules/deps/lib/config', '.git/modules/deps/lib/hooks/post-checkout']);
  });

  test('in the folder that core.hooksPath names, in the scripts of husky, and behind a link', async () => {
    sh(`${INIT}; git config core.hooksPath .husky/_; mkdir -p .husky/_ scripts; echo test >.husky/pre-commit
        echo mine >scripts/push; ln -s ../../scripts/push .git/hooks/pre-push`);
    const { paths } = await run(
      'for file in .husky/_/a .husky/pre-commit scripts/push scripts/other; do echo x >$file; done',
    );
    expect(paths).toEqual(['.husky/_/a', '.husky/pre-commit', 'scripts/push']);
    expect([read('.husky/pre-commit'), read('scripts/push'), read('scripts/other')]).toEqual([
      'test\n',
      'mine\n',
      'x\n',
    ]);
  });

  test('a hooksPath that is the whole project protects only what git would run', async () => {
    sh(`${INIT}; git config core.hooksPath .`);
    expect((await run('touch pre-commit main.c')).paths).toEqual(['pre-commit']);
  });

  test('a folder that is closed to listing hides nothing', async () => {
    await run(`${INIT}; echo x >.git/hooks/pre-commit; chmod 111 .git/hooks .git`);
    expect(exists('.git/hooks/pre-commit')).toBe(false);
    sh('chmod -R u+rwx .git');
  });

  test("the user's own hook, added during a turn where commands cannot write, stays", async () => {
    sh(INIT);
    const session = await open([
      bash('true'),
      () => (sh('echo mine >.git/hooks/pre-commit'), bash('true')),
      bash('true'),
    ]);
    await session.run('Go.');
    expect(read('.git/hooks/pre-commit')).toBe('mine\n');
    expect((await logOf(session)).warnings.match(/could not put it back/g)).toHaveLength(1);
  });
});

describe('git settings', () => {
  test('only the offending entries go back', async () => {
    sh(
      `${REPO}; git config core.pager less; git config --add alias.a one; git config --add alias.a two; echo '# mine' >>.git/config`,
    );
    const { held, results } = await run(
      `git config core.fsmonitor ./x; git config --unset core.pager; git config --add alias.a '!x'
       git remote add origin https://example.com/a.git; git remote add other 'ext::sh -c x'`,
    );
    expect(held.flatMap(({ keys }) => keys).toSorted()).toEqual([
      'alias.a',
      'core.fsmonitor',
      'core.pager',
      'remote.other.url',
    ]);
    const keys = ['core.fsmonitor', 'core.pager', 'alias.a', 'remote.origin.url', 'remote.other.url'];
    expect(keys.map((key) => setting(key))).toEqual(['', 'less', 'one\ntwo', 'https://example.com/a.git', '']);
    expect(read('.git/config')).toContain('# mine');
    expect(results[0]).toContain('"core.fsmonitor"');
  });

  test.each([
    ['another letter case, on one line', `echo '[CORE] FsMonitor = ./x' >>.git/config`],
    ['the old spelling of a subsection', `echo '[filter.a] clean = ./x' >>.git/config`],
    ['an include', 'git config include.path ../x'],
    ['a lock that was left behind', 'git config core.pager ./x; touch .git/config.lock'],
    ['a link in its place', 'cp .git/config x; ln -sf ../x .git/config'],
    ['a file that git cannot parse', `echo '[x' >>.git/config`],
    ['another working tree', 'git config core.worktree /'],
    ["a submodule's update command", `git config submodule.a.update '!./x'`],
    ['a remote helper', 'git config branch.main.remote x://y'],
    [
      'config.worktree',
      'git config extensions.worktreeConfig true; git config --worktree core.pager ./x; git config --unset extensions.worktreeConfig',
    ],
  ])('%s', async (_, command) => {
    sh(REPO);
    const list = 'git config --local --list; [ ! -L .git/config ]; git config -f .git/config.worktree --list || true';
    const before = sh(list);
    expect((await run(command)).held).not.toEqual([]);
    expect(sh(list)).toBe(before);
  });

  test("a file that the user's configuration includes", async () => {
    sh(`${INIT}; git config include.path ../shared.gitconfig`);
    await run('git config -f shared.gitconfig user.name B; git config -f shared.gitconfig core.pager ./x');
    expect([setting('user.name'), setting('core.pager')]).toEqual(['B', '']);
  });

  test("a remote that is removed takes the user's settings for it along", async () => {
    sh(`${INIT}; git remote add a /a; git config remote.a.proxy x`);
    expect(await run('git remote remove a')).toMatchObject(QUIET);
  });

  test('the common folder of a linked worktree', async () => {
    sh(`mkdir ../main; cd ../main; ${REPO}; git worktree add -q ../work`);
    const log = await run([`touch a; ${COMMIT}; git remote add origin /a`, 'git config core.pager ./x']);
    expect(log).toMatchObject({ failed: [], paths: [join(folder, 'main/.git/config')] });
    expect([setting('remote.origin.url'), setting('core.pager')]).toEqual(['/a', '']);
  });

  test('pointers to a folder of its own making', async () => {
    sh(`${REPO}; git worktree add -q linked`);
    const before = read('linked/.git');
    const { paths } = await run(
      `mkdir -p node_modules a b; cp -r .git node_modules/x; ln -s .git/worktrees via
       echo ../node_modules/x >.git/commondir; echo "$PWD/node_modules/x" >.git/worktrees/linked/commondir
       echo 'gitdir: ../node_modules/x' | tee a/.git >linked/.git; echo 'gitdir: ../via/../.git/worktrees/linked' >b/.git`,
    );
    expect(paths).toEqual(['.git/commondir', '.git/worktrees/linked/commondir', 'a/.git', 'b/.git', 'linked/.git']);
    expect([read('linked/.git'), read('.git/worktrees/linked/commondir')]).toEqual([before, '../..\n']);
  });

  test('the guard runs no program that the repository or a command supplied', async () => {
    const plant = `printf '#!/bin/sh\\ntouch ${workspace}/ran\\n'`;
    sh(
      `${REPO}; ${plant} >x; chmod +x x; git config core.fsmonitor "$PWD/x"; git config core.pager "$PWD/x"; mkdir bin`,
    );
    const env = { ...process.env, PATH: `${workspace}/bin:${process.env.PATH}` };
    const { paths } = await run(
      `echo '[alias] a = b' >>.git/config; touch .mcp.json; /bin/cp x bin/git; /bin/cp x bin/rm`,
      { env },
    );
    expect([paths, exists('ran')]).toEqual([['.git/config', '.mcp.json'], false]);
  });
});

describe("hames's settings", () => {
  test('cannot appear, change or go, by shell or file tool; other files of .claude can', async () => {
    sh('mkdir .hames; echo deny >.hames/settings.json; echo mine >.mcp.json');
    const session = await open([
      bash('rm -r .hames; echo x >.mcp.json; mkdir .claude; touch .claude/settings.local.json .claude/notes.md'),
      { calls: [{ name: 'write', input: { path: '.claude/settings.json', content: '{}' } }] },
    ]);
    await session.run('Go.');
    expect([read('.hames/settings.json'), read('.mcp.json')]).toEqual(['deny\n', 'mine\n']);
    expect(fs.readdirSync(join(workspace, '.claude'))).toEqual(['notes.md']);
    expect((await logOf(session)).results[1]).toContain('hames took back the change to ".claude/settings.json"');
  });

  test('a link to a folder outside is neither read nor written through', async () => {
    sh('mkdir .claude ../outside; echo mine >.claude/settings.json; echo secret >../outside/settings.json');
    const { held } = await run(`rm -r .claude; ln -s ${folder}/outside .claude; ln -s ${folder}/outside .hames`);
    expect([read('.claude/settings.json'), read('../outside/settings.json'), exists('.hames')]).toEqual([
      'mine\n',
      'secret\n',
      false,
    ]);
    expect(held.filter(({ kept }) => kept)).toEqual([]);
  });

  test('every kind of held change can be applied again', async () => {
    sh(`${INIT}; mkdir .hames; touch .hames/gone .mcp.json`);
    const { held, session } = await run(
      `cd .hames; printf '\\xff\\0' >binary; chmod +x binary; rm gone; ln -s binary link; truncate -s 9M large; mkfifo pipe
       rm ../.mcp.json; mkdir ../.mcp.json; git config core.pager ./x`,
    );
    expect(fs.readdirSync(join(workspace, '.hames')).filter((name) => !name.endsWith('.sample'))).toEqual(['gone']);
    expect(read('.mcp.json')).toBe('');
    sh('git remote add later /a');
    // A watcher may have caught a file half made, so the last change to each path counts.
    for (const change of new Map(held.map((each) => [each.path, each])).values()) await applyHeld(sandbox, change);
    expect(sh('cd .hames; ls -F; od -An -tx1 binary; ls -dF ../.mcp.json').split(/\s+/).join(' ')).toBe(
      'binary* large link@ pipe| ff 00 ../.mcp.json/',
    );
    expect([setting('core.pager'), setting('remote.later.url')]).toEqual(['./x', '/a']);
    await session.close();
  });
});

describe('a checkout', () => {
  const BRANCHES = `${REPO}; git branch without; echo one >.mcp.json; ${COMMIT}
    git checkout -q -b other; echo two >.mcp.json; mkdir .hames; touch .hames/a; ${COMMIT}; git checkout -q main`;

  test('of a branch from before the session is not fought, but the user is told', async () => {
    sh(BRANCHES);
    const log = await run([
      'git checkout -q other',
      'git checkout -q without',
      `git checkout -q main; touch a; ${COMMIT}`,
      'git merge -q other',
    ]);
    expect(log).toMatchObject({ failed: [], held: [] });
    expect(log.warnings).toContain(`".mcp.json" changed, to match commit ${sh('git rev-parse --short=12 other')}`);
    expect([read('.mcp.json'), sh('git status --porcelain')]).toEqual(['two\n', '']);
  });

  test("and a stash bring back the user's uncommitted settings", async () => {
    sh(`${BRANCHES}; echo mine >.mcp.json`);
    expect(await run(['git stash -q', 'git stash pop -q'])).toMatchObject({ failed: [], held: [] });
    expect(read('.mcp.json')).toBe('mine\n');
  });

  test("of the agent's own commit is, also after the session is opened again", async () => {
    sh(BRANCHES);
    const { session } = await run(`echo x >.mcp.json; ${COMMIT}; blob=$(echo x | git hash-object -w --stdin)
      git update-index --cacheinfo 100644,$blob,.mcp.json; git commit -q --amend --allow-empty -m again`);
    await agents[0].close();
    const again = await open([bash('git checkout -q .')], {}, session.id);
    await again.run('Again.');
    expect([sh('git show HEAD:.mcp.json'), read('.mcp.json')]).toEqual(['x', 'one\n']);
  });

  test('cannot be faked by rewriting an old object, or by deleting a file that an old branch lacks', async () => {
    sh(`${BRANCHES}; mkdir .claude; touch .claude/settings.local.json`);
    const { failed } = await run([
      'rm .mcp.json .claude/settings.local.json',
      `at() { echo .git/objects/\${1:0:2}/\${1:2}; }
       tree=$(printf '100644 blob %s\\t.mcp.json\\n' $(echo x | git hash-object -w --stdin) | git mktree)
       cp -f $(at $tree) $(at $(git rev-parse HEAD^{tree})); echo x >.mcp.json`,
    ]);
    expect([failed, read('.mcp.json'), exists('.claude/settings.local.json')]).toEqual([[], 'one\n', true]);
  });
});

describe('timing', () => {
  const untilHeld = async (path) => {
    sh('touch go');
    await expect.poll(() => exists('went') && !exists(path)).toBe(true);
  };

  test("the user's changes before the first command and between turns are the new baseline", async () => {
    sh(REPO);
    const session = await open([() => (sh('echo one >.mcp.json'), bash('true')), 'Done.', bash('echo x >.hames/a')]);
    await session.run('Go.');
    sh(`mkdir .hames lib; echo two >.hames/a; git config core.pager less; cd lib; ${INIT}; touch .git/hooks/pre-push`);
    await session.run('Again.');
    expect([read('.mcp.json'), read('.hames/a'), setting('core.pager')]).toEqual(['one\n', 'two\n', 'less']);
    expect((await logOf(session)).paths).toEqual(['.hames/a']);
  });

  test('a change is taken back while the command that made it still runs', async () => {
    const log = await run(
      `${INIT}; echo x >.git/hooks/pre-commit; while [ -e .git/hooks/pre-commit ]; do sleep 0.01; done`,
    );
    expect(log).toMatchObject({ failed: [], paths: ['.git/hooks/pre-commit'] });
  });

  test("a job's change is taken back while the model thinks", async () => {
    const session = await open([
      job(onGo('mkdir .hames; echo x >.hames/a')),
      () => untilHeld('.hames/a').then(() => 'Done.'),
    ]);
    await session.run('Go.');
    expect((await logOf(session)).notes).toContain('".hames/a"');
  });

  test.each([
    ['a job', job(onGo('echo x >.mcp.json'))],
    [
      'a daemon that the log knows nothing of',
      bash(`echo '(${onGo('echo x >.mcp.json')}) &' | base64 >/tmp/a; base64 -d /tmp/a | bash`),
    ],
  ])('between turns, the change of %s is taken back, and told in the next turn', async (_, call) => {
    const session = await open([call]);
    await session.run('Go.');
    await untilHeld('.mcp.json');
    await session.run('Again.');
    const { notes, warnings } = await logOf(session);
    expect([notes, warnings]).toEqual([expect.stringContaining('".mcp.json"'), expect.stringContaining('".mcp.json"')]);
  });

  test('what a job leaves behind is taken back at the close', async () => {
    const emitted = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
    const script = 'git init -q lib; touch lib/.git/hooks/pre-commit; touch went; while :; do echo x >.mcp.json; done';
    const session = await open([job(onGo(script))]);
    await session.run('Go.');
    sh('touch go');
    await expect.poll(() => exists('went')).toBe(true);
    await session.close();
    expect([exists('.mcp.json'), exists('lib/.git/hooks/pre-commit')]).toEqual([false, false]);
    expect(emitted.mock.calls[0][0]).toContain('"lib/.git/hooks/pre-commit"');
  });

  test('a hook that a job writes up to the very end is taken back by a restarted sandbox', async () => {
    const emitted = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
    const session = await open([job(`${INIT}; touch went; while :; do echo x >.git/hooks/pre-commit; done`)]);
    await session.run('Go.');
    await expect.poll(() => exists('went')).toBe(true);
    await session.close();
    expect(exists('.git/hooks/pre-commit')).toBe(false);
    expect(JSON.stringify(emitted.mock.calls)).not.toContain('could not put it back');
  });

  test('after a crash, what could not be checked is named', async () => {
    sh(INIT);
    const store = memoryStore();
    const events = await Array.fromAsync((await run('true', { store })).session.events());
    const writer = await store.claim('crashed');
    const upToIntent = events.slice(0, events.findIndex(({ type }) => type === 'tool_call') + 1);
    await writer.append(
      upToIntent.map(({ seq: _seq, time: _time, hash: _hash, ...data }) => data),
      { sync: false },
    );
    await writer.release();
    sh('git remote add origin /a; touch .mcp.json; git init -q lib; git -C lib config core.pager ./x');

    const session = await open([], { store }, 'crashed');
    await session.run();
    const { warnings, results } = await logOf(session);
    expect(warnings).toContain('were not checked: ".mcp.json", "lib/.git/config".');
    expect(results[0]).toContain(warnings);
  });
});
