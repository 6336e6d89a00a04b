// Real installs, with the real npm and real Nodes, from a copy of this repository. `npm run test:install` runs these.
import { execFile, execFileSync, spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { NPM_HERE, PACKAGE, VERSION } from '../bin/pinned-node.js';
import manifest from '../package.json' with { type: 'json' };

const repository = dirname(import.meta.dirname);
const root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'hames-install-')));
const source = join(root, 'source');
const tarball = join(root, `hames-${manifest.version}.tgz`);
const NODES = { 12: '12.22.12', 20: '20.20.2', 24: VERSION };

const which = (program) => spawnSync('/bin/sh', ['-c', `command -v ${program}`], { encoding: 'utf8' }).stdout.trim();
const npmSetting = (name) => execFileSync('npm', ['config', 'get', name], { encoding: 'utf8' }).trim();
/** What reaching the registries takes, and nothing else of the user's. */
const network = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => /_proxy$|^SSL_CERT|CA_(CERTS|BUNDLE)$/i.test(name)),
  ),
  ...Object.fromEntries(
    ['userconfig', 'globalconfig', 'cache', 'registry'].map((name) => [`npm_config_${name}`, npmSetting(name)]),
  ),
  npm_config_prefer_offline: 'true',
};

/** A new user, whose PATH has this Node, npm, the extra programs and the system's folders. */
function user(major, extra = []) {
  const home = fs.mkdtempSync(join(root, 'user-'));
  const [path, project] = [join(home, 'path'), join(home, 'project')];
  for (const folder of [path, project]) fs.mkdirSync(folder);
  fs.writeFileSync(join(project, 'package.json'), '{ "type": "module" }');
  fs.symlinkSync(join(root, `node_modules/node${major}/bin/node`), join(path, 'node'));
  for (const program of ['npm', ...extra]) fs.symlinkSync(fs.realpathSync(which(program)), join(path, program));
  const env = { ...network, HOME: home, PATH: `${path}:${home}/bin:/usr/bin:/bin`, npm_config_prefix: home };
  const run = ([program, ...args], cwd = project) => {
    const running = promisify(execFile)(program, args, { cwd, env });
    running.child.stdin.end();
    return running;
  };
  return { home, project, run };
}

async function expectHamesToWork(run, hames) {
  expect((await run([...hames, '--version'])).stdout).toBe(`${manifest.version}\n`);
  // This needs node:sqlite, and by now there is nothing left to download or to say.
  expect((await run([...hames, 'sessions'])).stderr).not.toMatch(/^hames: |Warning/m);
}

beforeAll(async () => {
  const git = (...args) =>
    execFileSync('git', ['-c', 'user.name=test', '-c', 'user.email=test@example.com', ...args], { cwd: source });
  const files = execFileSync('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], {
    cwd: repository,
  });
  for (const file of String(files)
    .split('\0')
    .filter((path) => path && fs.existsSync(join(repository, path)))) {
    fs.cpSync(join(repository, file), join(source, file));
  }
  git('init', '--quiet');
  git('add', '.');
  git('commit', '--quiet', '--no-gpg-sign', '--message', 'Copy');
  git('branch', 'earlier');
  git('commit', '--quiet', '--no-gpg-sign', '--allow-empty', '--message', 'Later');
  git('clone', '--quiet', '.', '../to-pack');

  fs.writeFileSync(join(root, 'package.json'), '{}');
  const nodes = Object.entries(NODES).map(([major, version]) => `node${major}@npm:${PACKAGE}@${version}`);
  execFileSync('npm', [...NPM_HERE.slice(1), 'install', '--no-bin-links', ...nodes], { cwd: root });
  await user(20).run(['npm', 'pack', '--pack-destination', root], join(root, 'to-pack'));
});
afterAll(() => fs.rmSync(root, { recursive: true, force: true }));

describe.each([20, 24])('on Node %i', (major) => {
  describe.each([
    ['the tarball', tarball, tarball],
    ['a git URL', `git+file://${source}`, `git+file://${source}#earlier`],
  ])('from %s', (_, spec, earlier) => {
    test('it installs into a project', async () => {
      const { run } = user(major);
      await run(['npm', 'install', spec]);
      await expectHamesToWork(run, ['node_modules/.bin/hames']);
    });

    test('it installs globally, also over an earlier install', async () => {
      const { run, home } = user(major);
      for (const each of [earlier, spec]) {
        await run(['npm', 'install', '--global', each]);
        await expectHamesToWork(run, ['hames']);
        const useDependencies = `require('sharp'); child_process.execFileSync(require('@vscode/ripgrep').rgPath, ['-V'])`;
        await run(['node', '--eval', useDependencies], join(home, 'lib/node_modules/hames'));
      }
    });
  });
});

test('on a fresh clone, npm start sets everything up and runs the demo', async () => {
  const { run, project } = user(20);
  await run(['git', 'clone', '--quiet', source, 'clone']);
  const clone = join(project, 'clone');
  const { stdout, stderr } = await run(['npm', 'start'], clone);
  expect(stdout + stderr).toMatch(/invoices/i);
  await expectHamesToWork((command) => run(command, clone), ['npm', 'start', '--silent', '--']);
  expect((await run(['git', 'status', '--short'], clone)).stdout).toBe('');
});

test.runIf(which('micromamba'))('even on Node 12 it starts, with the Node from conda-forge', async () => {
  const { run, project } = user(24);
  await run(['npm', 'install', tarball]);
  const old = user(12, ['micromamba']);
  await expectHamesToWork(old.run, [join(project, 'node_modules/.bin/hames')]);
  expect(fs.globSync('.cache/hames/node-*/files-*/snapshot', { cwd: old.home })).toHaveLength(1);
});

test('the installed package is small, credits what it bundles, and works as a typed library', async () => {
  const { run, project } = user(24);
  await run(['npm', 'install', tarball]);
  expect(parseInt((await run(['du', '-sm', 'node_modules'])).stdout)).toBeLessThan(50);
  const notices = fs.readFileSync(join(project, 'node_modules/hames/dist/THIRD-PARTY-NOTICES.txt'), 'utf8');
  for (const name of ['@anthropic-ai/sdk', 'openai', 'commander', 'Mario Zechner']) expect(notices).toContain(name);

  fs.writeFileSync(
    join(project, 'use.ts'),
    `import { createAgent } from 'hames';
     import { scriptedModel } from 'hames/testing';
     const model = scriptedModel([{ calls: [{ name: 'grep', input: { pattern: 'module' } }] }, 'Found.']);
     const agent = createAgent({ model, workspace: '.' });
     const { text } = await agent.run('Look.');
     await agent.close();
     // @ts-expect-error: types that had decayed to any would allow this.
     const wrong: number = text;
     console.log(text, JSON.stringify(model.requests.at(-1)?.messages.at(-1)));`,
  );
  expect((await run(['node', 'use.ts'])).stdout).toMatch(/^Found\. .*package\.json/);
  const tools = join(repository, 'node_modules');
  const options = `--noEmit --strict --skipLibCheck false --module nodenext --target es2024 --types node`.split(' ');
  const { stdout } = await run([
    join(tools, '.bin/tsc'),
    ...options,
    '--typeRoots',
    join(tools, '@types'),
    'use.ts',
  ]).catch((error) => error);
  expect(stdout).toBe('');
});
