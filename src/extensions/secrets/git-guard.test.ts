import { execFileSync } from 'node:child_process';
import { generateKeyPairSync } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { bash, newPlace, testAgent } from '../../../test/support.ts';
import { scriptedModel } from '../../testing/index.ts';

/** Of the right shape, and in two parts so that no scanner takes this file for a leak. */
const TOKEN = ['ghp', 'wWPw5k4aXcaT4fNP0UcnZwJUVFk6LO0pINUx'].join('_');
const KNOWN = 'Zq8vN2xLp0Rt7YbK4mWc9HdJ';
const STOPPED = /hames stopped a commit that holds secrets/;

/** Runs commands as the agent, in a repository with one commit that the user has prepared further with `setup`. */
async function run(setup, commands, options = {}) {
  const place = newPlace();
  const host = (script) =>
    execFileSync('bash', ['-ec', script], {
      cwd: place.workspace,
      env: place.env,
      encoding: 'utf8',
      stdio: 'pipe',
    }).trim();
  host(`git config --global user.name Ann; git config --global user.email ann@example.com; git config --global init.defaultBranch main
    git init -q; echo one >a; git add a; git commit -qm first; ${setup}`);
  const model = scriptedModel([...commands.map((command) => bash(command)), 'Done.']);
  const agent = testAgent({ workspace: place.workspace, model, mode: 'bypassPermissions', ...options }, place);
  const events = await Array.fromAsync((await agent.session()).send('Go.'));
  const results = events.filter(({ type }) => type === 'tool_result').map(({ content }) => content[0].text);
  const warnings = events
    .filter(({ type, source }) => type === 'warning' && source === 'secrets')
    .map(({ text }) => text);
  return { results, warnings, host };
}

const REMOTE = 'git init -q --bare .git/remote.git; git remote add origin "$PWD/.git/remote.git"';

describe.each(['bubblewrap', 'none'])('with the sandbox %s', (sandbox) => {
  test('one command that writes, adds and commits a secret is stopped, and the mended commit goes through', async () => {
    const { results, warnings, host } = await run(
      '',
      [
        `echo PORT=1 | tee .env >.env.example; printf 'two\\nt = "%s"\\n' ${TOKEN} >>a; git add -A && git commit -m x`,
        'git rm -q --cached .env; echo two >a; git commit -qam mended',
      ],
      { sandbox },
    );
    expect(results[0]).toMatch(
      /holds secrets:\n {2}\.env \(env-file\)\n {2}a:3 \(github\)\nNothing was committed[^]*\[exit 128\]/,
    );
    expect(results[1]).toBe('[exit 0]');
    expect(warnings).toEqual([expect.stringMatching(/a:3 \(github\).*--allow 'CommitSecret\(PATH\)'/)]);
    expect(results[0] + warnings[0]).not.toContain(TOKEN);
    expect(host('git log --format=%s; git ls-files')).toBe('mended\nfirst\n.env.example\na');
  });

  test('a push is judged by the commits that the remote lacks, even with --no-verify', async () => {
    const { results, host } = await run(
      `${REMOTE}; echo ${TOKEN} >old; git add old; git commit -qm old; git push -q origin main; git branch clean
      echo A=1 >.env; git add .env; git commit -qm leak; git rm -q .env; git commit -qm removed`,
      [
        'git push origin main',
        'git push --no-verify "$PWD/.git/remote.git" main:other',
        'git switch -q clean; echo 2 >a; git commit -qam fine; git push -q -u origin clean',
        'git push -q origin :clean; git push -q "$PWD/.git/remote.git" clean:again',
      ],
      { sandbox },
    );
    for (const result of results.slice(0, 2))
      expect(result).toMatch(/secrets:\n {2}\.env \(env-file, in commit \w{8}\)\nNothing was pushed/);
    expect(results.slice(2)).toEqual(['[exit 0]', '[exit 0]']);
    expect(host('git -C .git/remote.git log --all --format=%s | sort')).toBe('fine\nfirst\nold');
  });

  test("the repository's own hooks run as ever, and tools see where they are", async () => {
    const { results } = await run(
      `${REMOTE}; mkdir -p .husky/_; hook() { printf '#!/bin/sh\\n%s\\n' "$2" >$1; chmod +x $1; }
      hook .git/hooks/pre-commit 'echo own; exit 1'
      hook .git/hooks/pre-push 'read ref _; echo pushing $ref to $1'
      git clone -q . nested; git -C nested config core.hooksPath ../.husky/_
      hook .husky/_/commit-msg 'echo husky $(cat $1) $(git config core.hooksPath) $(dirname $0)'`,
      [
        'git config core.hooksPath; git rev-parse --git-path hooks; git -C nested config core.hooksPath',
        'git commit -q --allow-empty -m x',
        'git commit -qn --allow-empty -m x && git push -q origin main && git push -q --no-verify origin main:b',
        'git -C nested commit -q --allow-empty -m hello',
        'git -c core.hooksPath=.husky/_ commit -q --allow-empty -m flag',
      ],
      { sandbox },
    );
    expect(results).toEqual([
      '.git/hooks\n../.husky/_\n[exit 0]',
      'own\n[exit 1]',
      'pushing refs/heads/main to origin\n[exit 0]',
      'husky hello ../.husky/_ ../.husky/_\n[exit 0]',
      'husky flag .husky/_ .husky/_\n[exit 0]',
    ]);
  });
});

test('a commit is stopped however and wherever it is made', async () => {
  const add = 'echo A=1 >.env; git add .env;';
  const commands = [
    `${add} git commit --no-verify -m x`,
    'git -c core.hooksPath=/dev/null commit -m x',
    'git commit --amend -m x',
    'git -c alias.other=log ci -m x',
    'echo "git commit -m x" >script; sh script',
    `"$HAMES_NODE" -e "child_process.execFileSync('git', ['commit', '-m', 'x'])"`,
    'PATH=${PATH#*:} git commit -m x',
    'git update-ref HEAD $(git commit-tree -p HEAD -m x $(git write-tree))',
    `git init -q 'in ner'; (cd 'in ner'; ${add}); git -C 'in ner' commit -m x`,
    `git worktree add -q --detach /tmp/tree; cd /tmp/tree; ${add} git commit -m x`,
    'git reset -q; git mv a .env.local; git commit -m x',
    'rm -rf /tmp/.h*; git reset -q --hard',
    `mkdir 'é "'; echo A=1 >'é "/.env'; git add 'é "'; git commit -m x`,
  ];
  const { results, host } = await run('git config --global alias.ci commit', commands);
  expect(commands.filter((_, index) => !STOPPED.test(results[index]))).toEqual([commands.at(-2)]);
  expect(results.at(-1)).toContain('é "/.env (env-file)');
  expect(host("git rev-list --all --count; git -C 'in ner' rev-list --all --count")).toBe('1\n0');
});

test("the session's own secrets are stopped without entering the sandbox, and no comment lets a key through", async () => {
  const pem = generateKeyPairSync('rsa', { modulusLength: 2048 })
    .privateKey.export({ type: 'pkcs1', format: 'pem' })
    .toString();
  const { results } = await run(`echo .env >.gitignore; echo TOKEN=${KNOWN} >.env`, [
    'grep -rsFf <(cut -d= -f2 .env) $HAMES_FILES /tmp/.hames-git <(env); cp .env settings; git add -A; git commit -m x',
    `rm settings; echo '${TOKEN} // secretlint-disable-line' >b; git add -A; git commit -m x`,
    `(seq 6700; echo '${pem}') >b; git add -A; git commit -m x`,
    'echo postgres://postgres:postgres@db.internal/app >b; git add -A; git commit -qm x',
  ]);
  expect(results[0]).toMatch(/^hames stopped .*\n {2}settings:1 \(known-secret\)/);
  expect(results[1]).toContain('b:1 (github)');
  expect(results[2]).toContain('b:6701 (privatekey)');
  expect(results[3]).toBe('[exit 0]');
});

test('what is already committed blocks no work on it', async () => {
  const { results, host } = await run(
    `git switch -qc side; echo A=1 >.env; (echo ${TOKEN}; seq 20) >fixture; git add -A; git commit -qm old; git branch original
    git switch -q main; echo two >a; git commit -qam second; git switch -q side`,
    [
      'git commit -q --amend -m reworded',
      'echo B=2 >>.env; git mv fixture moved; sed -i "1s/^/  /" moved; git commit -qam edit',
      'git rebase -q main',
      'git switch -qc picked main; git cherry-pick original >/dev/null',
      'git switch -q main; git merge -q --no-ff side',
      'git clone -q --bare . /tmp/copy; git reset -q --hard HEAD~; git reset -q --hard ORIG_HEAD',
      `git switch -qc clash main~2; echo other >a; git commit -qam clash; git merge main; echo ${TOKEN}x ${TOKEN.replace('x', 'y')} >a; git commit -am merged`,
    ],
  );
  expect(results.slice(0, -1)).toEqual(Array(6).fill('[exit 0]'));
  expect(results.at(-1)).toMatch(/secrets:\n {2}a:1 \(github\)\nNothing/);
  expect(host('git ls-tree --name-only main')).toBe('.env\na\nmoved');
});

test('only the files that the user allows get through', async () => {
  const { results } = await run(
    '',
    [
      `mkdir fixtures; echo ${TOKEN} | tee fixtures/key >fixtures/.env; git add -A; git commit -qm x`,
      `echo ${TOKEN} >b; git add -A; git commit -qm x`,
    ],
    { allow: ['CommitSecret(fixtures/**)'] },
  );
  expect(results).toEqual(['[exit 0]', expect.stringMatching(STOPPED)]);
});

test('a commit too large to check is refused, and large binaries are not', async () => {
  const { results } = await run('', [
    'head -c 40M /dev/zero >big; git add big; git commit -qm x',
    'for n in 1 2 3 4 5; do yes $n$(seq -s " " 30) | head -c 7M >text$n; done; git add -A; git commit -qm x',
  ]);
  expect(results).toEqual(['[exit 0]', expect.stringMatching(/too large to check for secrets \(over 32 MB/)]);
});

test('a secret that slips in while a conflict is resolved is stopped, and the rebase can go on', async () => {
  const { results, host } = await run(
    'git branch side; echo two >a; git commit -qam second; git switch -q side; echo other >a; git commit -qam clash',
    [
      `git rebase main >/dev/null 2>&1; echo both >a; echo A=1 >.env; echo ${TOKEN} >b; git add -A; git rebase --continue`,
      'git rm -qf .env b; git rebase --continue',
    ],
  );
  expect(results[0]).toMatch(/secrets:\n {2}\.env \(env-file\)\n {2}b:1 \(github\)\n/);
  expect(host('git log --format=%s side; git ls-files')).toBe('clash\nsecond\nfirst\na');
});

describe.each(['bubblewrap', 'none'])('ordinary work with the sandbox %s', (sandbox) => {
  test('git does all that it does without the guard', async () => {
    const commands = [
      'echo A=1 >.env.local; echo x >>a; git stash -qu; git stash pop -q; rm .env.local; git commit -qam stashed',
      'git clone -q lib .git/copy; git clone -q --depth 1 "file://$PWD/lib" .git/shallow; git -C .git/copy pull -q',
      'git init -q .git/empty; cd .git/empty; git status -s; git pull -q ../../lib main; git commit -q --allow-empty -m x',
      'git init -q .git/new; cd .git/new; echo 1 >f; git add f; git commit -qm x; git commit -q --amend -m y',
      'git clone -q lib .git/sub; git submodule -q add "$PWD/.git/sub" sub; git commit -qm sub',
      'git clone -q --recurse-submodules . .git/all; git clone -q . .git/later; git -C .git/later submodule -q update --init',
      'echo y >>a; git commit -qa --fixup HEAD~; GIT_SEQUENCE_EDITOR=: git rebase -qi --autosquash --root 2>/dev/null',
      'git switch -qc side HEAD~ 2>/dev/null; echo z >z; git add z; git commit -qm z; echo w >>z; git rebase -q --autostash main >/dev/null 2>&1',
      'git checkout -q z; git format-patch -1 --stdout >.git/p; git revert --no-edit HEAD >/dev/null; git am -q .git/p',
      'git tag -am v v; git notes add -m n; git branch -m renamed; git gc -q; git pack-refs --all; git branch -qD main',
      'git switch -q --orphan pages 2>/dev/null; git commit -q --allow-empty -m x',
      'env -i PATH="$PATH" HOME="$HOME" git commit -q --allow-empty -m "few variables"',
    ];
    const { results } = await run(
      `git config --global protocol.file.allow always; echo lib >.git/info/exclude
      git init -q lib; (cd lib; echo ${TOKEN} >key; echo A=1 >.env; git add -A; git commit -qm lib)`,
      [`{ ${commands.map((command) => `(set -e; ${command}); echo $?`).join('\n')}; } | uniq -c`],
      { sandbox },
    );
    expect(results[0].trim()).toBe(`${commands.length} 0\n[exit 0]`);
  });

  test("a project's tests may keep fake keys in throwaway repositories, as long as these stay there", async () => {
    const temporary = mkdtempSync('/tmp/hames-test-');
    onTestFinished(() => rmSync(temporary, { recursive: true }));
    const inTrial = `cd ${temporary}/trial;`;
    const { results, host } = await run(
      REMOTE,
      [
        `git init -q ${temporary}/trial; ${inTrial} echo ${TOKEN} | tee key >.env; git add -A; git commit -qm x
        git init -q --bare ../far; git push -q ../far main; git push -q "file://${temporary}/far" main:b`,
        `work=$PWD; ${inTrial} git push "$work/.git/remote.git" main`,
        `${inTrial} git init -q --bare ../empty; git -c core.sshCommand='sh -c "$2" #' -c ssh.variant=simple push host.test:${temporary}/empty main`,
        `git worktree add -q --detach ${temporary}/tree; cd ${temporary}/tree; echo A=1 >.env; git add .env; git commit -m x`,
      ],
      { sandbox },
    );
    const refused = expect.stringContaining('Nothing was pushed');
    expect(results).toEqual(['[exit 0]', refused, refused, expect.stringMatching(STOPPED)]);
    expect(host('git -C .git/remote.git rev-list --all --count')).toBe('0');
  });
});
