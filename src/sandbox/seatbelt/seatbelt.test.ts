// None of this runs Seatbelt. A stand-in for sandbox-exec saves the profile and runs the command unconfined, and the
// profile is judged by a model of its language.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { dirname, join } from 'node:path';
import type { Duplex } from 'node:stream';
import { text } from 'node:stream/consumers';
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { CONFINEMENT } from '../../testing/sandbox-policy-cases.ts';
import { sandboxSuite } from '../../testing/sandbox-suite.ts';
import { begin, run, SandboxTrial } from '../../testing/sandbox-trial.ts';
import { within } from '../paths.ts';
import { quote } from '../run.ts';
import type { SandboxFactory, SandboxOptions } from '../sandbox.ts';
import { seatbeltSandbox } from './index.ts';

/** It lies in the trial's folder. `through` is a command that runs the rest of its line. */
function standIn(through = ''): SandboxFactory {
  return (options) => {
    const bin = join(/^.*?hames-sandbox-\w+/.exec(options.workspace)![0], 'stand-in');
    const script = `#!/bin/bash -p\n[[ $1 == -f ]] && /bin/cp "$2" ${quote(bin)}/profile || exit 64\nshift 2\nexec ${through} "$@"`;
    fs.mkdirSync(bin, { recursive: true });
    fs.writeFileSync(join(bin, 'sandbox-exec'), script, { mode: 0o755 });
    return seatbeltSandbox({ ...options, env: { ...options.env, PATH: `${options.env.PATH}:${bin}` } });
  };
}

describe('conformance through the stand-in, which confines nothing', () => {
  const unconfined: SandboxFactory = (options) => Object.assign(standIn()(options), { confines: false });
  for (const check of sandboxSuite(unconfined)) test.skipIf(check.name in CONFINEMENT)(check.name, check.run);
});

type Form = string | Form[];

function parse(source: string): Form[][] {
  const stack: Form[][] = [[]];
  for (const [token] of source.matchAll(/;[^\n]*|#?"(?:[^"\\]|\\.)*"|[()]|[^\s()"]+|"/gs)) {
    if (token === '(') stack.push([]);
    else if (token === ')') stack.at(-2)!.push(stack.pop()!);
    else if (token.startsWith('#"')) stack.at(-1)!.push(token.slice(2, -1));
    else if (token.startsWith('"')) stack.at(-1)!.push(token.slice(1, -1).replace(/\\(.)/gs, '$1'));
    else if (!token.startsWith(';')) stack.at(-1)!.push(token);
  }
  expect(stack).toHaveLength(1);
  return stack[0] as Form[][];
}

/** The last rule that matches wins, but one that names the operation beats a wildcard. */
function allows(rules: Form[][], operation: string, subject: string, type = 'REGULAR-FILE'): boolean {
  const matches = ([kind, ...args]: Form[]): boolean => {
    const value = args.at(-1) as string;
    if (kind === 'require-all' || kind === 'remote' || kind === 'local')
      return args[0] === 'ip' ? value === subject : args.every((arg) => !Array.isArray(arg) || matches(arg));
    if (kind === 'subpath') return within(subject, value);
    if (kind === 'regex') return new RegExp(value).test(subject);
    return value === (kind === 'vnode-type' ? type : subject);
  };
  const last = (covers: (name: string) => boolean) =>
    rules.findLast(([, ...rest]) => {
      const filters = rest.filter((form): form is Form[] => Array.isArray(form) && form[0] !== 'with');
      return (
        rest.some((form) => !Array.isArray(form) && covers(form)) && (filters.length === 0 || filters.some(matches))
      );
    });
  const found =
    last((name) => name === operation) ??
    last((name) => name.endsWith('*') && operation.startsWith(name.slice(0, -1))) ??
    last((name) => name === 'default');
  return found![0] === 'allow';
}

describe('seatbelt', () => {
  let trial: SandboxTrial;
  beforeEach(() => void (trial = new SandboxTrial(standIn())));
  afterEach(() => trial.close());
  const inHome = (name: string) => join(trial.home, name);
  const inWork = (name: string) => join(trial.workspace, name);
  const rules = () => parse(fs.readFileSync(join(trial.root, 'stand-in/profile'), 'utf8'));

  /** Of each path, whether commands can read, write, create and unlink it. */
  function expectRights(expected: Record<string, string>) {
    const operations = { r: 'file-read-data', w: 'file-write-data', c: 'file-write-create', u: 'file-write-unlink' };
    const profile = rules();
    const rightsOf = (path: string) =>
      Object.entries(operations).reduce((all, [letter, name]) => all + (allows(profile, name, path) ? letter : ''), '');
    expect(Object.fromEntries(Object.keys(expected).map((path) => [path, rightsOf(path)]))).toEqual(expected);
  }

  async function started(options?: Partial<SandboxOptions>) {
    const sandbox = trial.open(options);
    const [, output] = await run(sandbox, 'printf "%s\\0" "$HOME" "$TMPDIR" "$HAMES_FILES" "$HAMES_RG"');
    const [home = '', tmp = '', files = '', ripgrep = ''] = output.split('\0');
    return { sandbox, home, tmp, files, ripgrep };
  }

  test('by default the profile opens the workspace, the private folders and the system, and nothing else', async () => {
    trial.write(inWork('.git/hooks/pre-commit'), '');
    trial.write(inHome('.rustup/credentials.toml'), 'secret');
    const added = dirname(trial.write(join(trial.root, 'added/a'), ''));
    const { sandbox, home, tmp, files, ripgrep } = await started({ addDirs: [added] });
    expectRights({
      [inWork('a')]: 'rwcu',
      [trial.workspace]: 'rwc',
      [inWork('.git')]: 'rwc',
      [inWork('.git/config')]: 'rwcu',
      [inWork('.git/hooks')]: 'r',
      [inWork('.git/hooks/new')]: 'r',
      [join(added, 'a')]: 'rwcu',
      [join(home, '.npm/a')]: 'rwcu',
      [join(tmp, 'a')]: 'rwcu',
      [tmp]: 'rwc',
      [join(files, 'a')]: 'r',
      [join(files, '../profile.sb')]: 'r',
      [await sandbox.keep('a', '')]: 'r',
      [ripgrep]: 'r',
      [process.execPath]: 'r',
      [inHome('.rustup/toolchains/a')]: 'r',
      [inHome('.rustup/credentials.toml')]: '',
      [inHome('.ssh/id_ed25519')]: '',
      [inHome('Library/Keychains/login.keychain-db')]: '',
      [join(trial.dataDir, 'sessions.db')]: '',
      '/usr/bin/git': 'r',
      '/System/Library/a': 'r',
      '/System/Volumes/Data/Users/other/a': '',
      '/Users/other/a': '',
      '/Volumes/disk/a': '',
      '/private/tmp/a': '',
      '/private/var/folders/a': '',
      '/dev/null': 'rw',
      '/dev/ttys000': '',
    });
    expect(allows(rules(), 'file-write-data', join(files, '../pipe-0'), 'FIFO')).toBe(true);
  });

  test('the folder that hames was started in adds no rule, and its PATH supplies no program', async () => {
    const which = trial.write(inWork('bin/which'), `#!/bin/sh\n: >${quote(inWork('ran'))}`, 0o755);
    vi.stubEnv('PATH', `${dirname(which)}:${process.env.PATH}`);
    vi.spyOn(process, 'cwd').mockReturnValue(trial.workspace);
    onTestFinished(() => void (vi.unstubAllEnvs(), vi.restoreAllMocks()));
    await started();
    expectRights({ [inWork('.gitmodules')]: 'rwcu', [inWork('new/.git/hooks/a')]: 'rwcu' });
    expect([fs.existsSync(inWork('ran')), process.env.PATH!.split(':')[0]]).toEqual([false, dirname(which)]);
  });

  test("the profile closes the network, the host's loopback and sockets, and the keychain", async () => {
    const { tmp } = await started();
    const profile = rules();
    expect(profile.filter((form) => JSON.stringify(form).includes('"ip"'))).toEqual([]);
    const sockets = [join(tmp, 'a'), '/private/var/run/docker.sock', '/private/tmp/com.apple.launchd.a/Listeners'];
    expect(sockets.map((path) => allows(profile, 'network-outbound', path))).toEqual([true, false, false]);
    const services = ['com.apple.logd', 'com.apple.SecurityServer', 'com.apple.securityd.xpc'];
    expect(services.map((name) => allows(profile, 'mach-lookup', name))).toEqual([true, false, false]);
    for (const operation of ['appleevent-send', 'lsopen', 'signal'])
      expect(allows(profile, operation, 'other')).toBe(false);
  });

  test("the profile follows a policy's readOnly, hidden and frozen", async () => {
    for (const name of ['deep/key', 'vault/key', 'rules/a']) trial.write(inWork(name), '');
    trial.policy = { hidden: [inWork('deep/key'), inWork('vault')], frozen: [inWork('rules/a')] };
    const { sandbox, tmp } = await started();
    expectRights({
      [inWork('deep/key')]: '',
      [inWork('deep')]: 'rwc',
      [inWork('deep/other')]: 'rwcu',
      [inWork('vault')]: '',
      [inWork('vault/key')]: '',
      [inWork('rules/a')]: 'r',
      [inWork('rules')]: 'rwc',
    });
    trial.policy = { readOnly: true, hidden: [inWork('vault')] };
    await sandbox.start();
    expectRights({
      [inWork('deep/key')]: 'r',
      [inWork('new')]: 'r',
      [inWork('vault/key')]: '',
      [join(tmp, 'a')]: 'rwcu',
    });
  });

  test("a folder around the home leaves the home and hames's files closed", async () => {
    const wide = join(trial.root, 'wide');
    trial.write(join(wide, 'home/.nvm/a'), '');
    const { tmp } = await started({ workspace: wide, dataDir: join(wide, 'data'), env: { HOME: join(wide, 'home') } });
    expectRights({
      [join(wide, 'a')]: 'rwcu',
      [join(wide, 'home/.ssh/key')]: '',
      [join(wide, 'home/.nvm/a')]: 'r',
      [join(wide, 'data/sessions.db')]: '',
      [join(tmp, 'a')]: 'rwcu',
    });
  });

  test.each([false, true])(
    'a home as the workspace hides dot entries and Library, with writesAsk %s',
    async (writesAsk) => {
      vi.spyOn(process, 'platform', 'get').mockReturnValue('darwin');
      onTestFinished(() => void vi.restoreAllMocks());
      for (const name of ['.ssh/key', 'Library/Cookies/a', 'notes/a']) trial.write(inHome(name), '');
      trial.policy = { writesAsk };
      await started({ workspace: trial.home });
      expectRights({
        [inHome('.ssh/key')]: '',
        [inHome('Library/Cookies/a')]: '',
        [inHome('notes/a')]: writesAsk ? 'rwcu' : 'r',
      });
    },
  );

  test('a path with any characters stays one path', async () => {
    const odd = `a "b") (allow default) ;\\ '$c' [*?] é\n\\`;
    const workspace = join(trial.home, odd);
    const key = trial.write(join(workspace, odd), '');
    trial.write(inHome('.npmrc'), `note = ${odd}`);
    trial.policy = { hidden: [key] };
    const { sandbox, tmp } = await started({ workspace, dataDir: join(trial.root, odd) });
    expectRights({ [join(workspace, 'a')]: 'rwcu', [key]: '', [join(tmp, 'a')]: 'rwcu', [inHome('a')]: '' });
    expect(await run(sandbox, 'cat ~/.npmrc')).toEqual([0, `note = ${odd}`]);
  });

  test('the private home has the settings less their credentials, and leads to the toolchains', async () => {
    trial.write(inHome('.npmrc'), 'fund=false\n//host/:_authToken=secret\n');
    trial.write(inHome('.gitconfig'), '[user]\nname = Ada\n[credential]\nhelper = osxkeychain\n');
    trial.write(inHome('.rustup/settings.toml'), 'stable\n');
    const own = trial.write(inHome('.nvm/.npmrc'), '_authToken=secret\n');
    const { sandbox, home } = await started({ env: { CARGO_HOME: inHome('.cargo') } });
    expect(within(home, trial.dataDir)).toBe(true);
    const script = 'cat ~/.npmrc ~/.rustup/settings.toml; git config --global -l; echo ${CARGO_HOME-unset}';
    expect(await run(sandbox, script)).toEqual([0, 'fund=false\nstable\nuser.name=Ada\nunset\n']);
    expectRights({ [own]: '', [inHome('.npmrc')]: '' });
    expect(fs.readFileSync(own, 'utf8')).toBe('_authToken=secret\n');
  });

  test('file tools may use the private temporary folder, but neither /tmp nor a home', async () => {
    const { sandbox, home, tmp, files } = await started();
    expect([sandbox.refusal(join(tmp, 'a'), 'write'), sandbox.refusal(join(files, 'a'), 'read')]).toEqual([
      undefined,
      undefined,
    ]);
    expect(sandbox.refusal(join(files, 'a'), 'write')).toBeDefined();
    for (const path of ['/tmp/a', '/private/tmp/a']) expect(sandbox.refusal(path, 'write')).toContain(tmp);
    for (const folder of [home, trial.home]) expect(sandbox.refusal(join(folder, 'a'), 'write')).toContain('--add-dir');
  });

  test('the proxy serves only who shows its secret, and closes with the sandbox', async () => {
    const server = createServer((request, response) => response.end(`got ${request.url}`));
    const proxy = vi.fn((connection: Duplex) => void (server.emit('connection', connection), connection.resume()));
    trial.policy = { proxy };
    const sandbox = trial.open();
    const url = new URL((await run(sandbox, 'echo $HAMES_PROXY'))[1]);
    const ask = (login: string) => {
      const socket = connect(Number(url.port), url.hostname);
      socket.write('GET http://a.test/ HTTP/1.1\r\nhost: a.test\r\n');
      socket.write(`connection: close\r\n${login && `Proxy-Authorization: Basic ${btoa(login)}\r\n`}\r\n`);
      return text(socket);
    };
    for (const login of ['', 'hames:', `hames:${'0'.repeat(48)}`]) expect(await ask(login)).toMatch(/^HTTP\/1.1 407/);
    expect(proxy).not.toHaveBeenCalled();
    expect(await ask(`${url.username}:${url.password}`)).toContain('got http://a.test/');
    await run(sandbox, 'http_proxy=$HAMES_PROXY git ls-remote http://a.test/repository');
    expect(proxy).toHaveBeenCalledTimes(2);

    const may = (operation: string) => allows(rules(), operation, `localhost:${url.port}`);
    expect([may('network-outbound'), may('network-bind')]).toEqual([true, false]);
    const other = await run(trial.open({ sessionId: 'other' }), 'echo $HAMES_PROXY');
    expect(other[1]).not.toContain(url.password);
    await sandbox.close();
    await expect(once(connect(Number(url.port), url.hostname), 'connect')).rejects.toThrow('ECONNREFUSED');
  });

  test('a granted port of the loopback opens with a restart, and closes again', async () => {
    const { sandbox } = await started();
    const rights = (port: number) =>
      ['network-outbound', 'network-bind'].map((name) => allows(rules(), name, `localhost:${port}`));
    trial.policy = { listeners: new Map([[3000, () => {}]]) };
    await sandbox.start();
    expect([rights(3000), rights(3001)]).toEqual([
      [true, true],
      [false, false],
    ]);
    expect(sandbox.takeNotices()).toEqual([expect.stringContaining('what it may reach changed')]);
    trial.policy = {};
    await sandbox.start();
    expect(rights(3000)).toEqual([false, false]);
  });

  test("without /proc and ps, as under Seatbelt, kill still ends a command's group", async () => {
    const ps = execFileSync('sh', ['-c', 'readlink -f "$(command -v ps || echo /dev/null)"'], {
      encoding: 'utf8',
    }).trim();
    const mask = ps === '/dev/null' ? '' : `--ro-bind /dev/null ${ps}`;
    const sandbox = standIn(`bwrap --dev-bind / / --unshare-pid --tmpfs /proc ${mask}`)(trial.options());
    const isHeld = trial.tether('tether');
    try {
      const command = await begin(sandbox, 'exec 3>tether; ps 2>/dev/null || { sleep 600 & echo ready; wait; }');
      await command.kill();
      expect([isHeld(), await command.exit]).toEqual([false, 143]);
    } finally {
      await sandbox.close();
    }
  });

  test('nothing runs if sandbox-exec is missing or refuses', async () => {
    await expect(seatbeltSandbox(trial.options()).start()).rejects.toThrow('there is no sandbox-exec');
    const refusing = standIn(`sh -c 'echo "sandbox_apply: Operation not permitted" >&2; exit 71'`)(trial.options());
    const error = { code: 'sandbox_unavailable', message: expect.stringContaining('sandbox_apply') };
    await expect(run(refusing, 'touch ran')).rejects.toMatchObject(error);
    expect(fs.readdirSync(trial.workspace)).toEqual([]);
  });
});
