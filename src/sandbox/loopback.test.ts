import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { createServer } from 'node:http';
import type { Duplex } from 'node:stream';
import { buffer, text } from 'node:stream/consumers';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { begin, children, run, SandboxTrial, until } from '../testing/sandbox-trial.ts';
import { bubblewrapSandbox } from './bubblewrap.ts';
import { noSandbox } from './none.ts';
import { HostPrograms } from './programs.ts';
import { quote } from './run.ts';
import { SocketChannel } from './socket-channel.ts';

vi.setConfig({ testTimeout: 90_000 });

let trial: SandboxTrial;
beforeEach(() => void (trial = new SandboxTrial(bubblewrapSandbox)));
afterEach(() => trial.close());

const says = (word: string) => (connection: Duplex) => void connection.end(word);
const node = (code: string) => `"$HAMES_NODE" -e ${quote(code)}`;
const serve = (port: number, host: string, handler: string) =>
  node(`net.createServer({ allowHalfOpen: true }, ${handler}).listen(${port}, '${host}', () => console.log('ready'))`);
const hasIPv6 = fs.existsSync('/proc/net/if_inet6') && fs.readFileSync('/proc/net/if_inet6', 'utf8').includes(' lo');

test('the proxy gets HTTP requests, and leaves no process inside or outside', async () => {
  const server = createServer((request, response) => response.end(`asked for ${request.url}`));
  trial.policy = { proxy: (connection) => server.emit('connection', connection), env: { VIA: '$HAMES_PROXY' } };
  const sandbox = trial.open({ env: { NODE_OPTIONS: '--no-such-option' } });
  const get = `http.get(process.env.VIA, { path: 'http://example.test/a' }, (r) => r.pipe(process.stdout))`;
  expect(await run(sandbox, `NODE_OPTIONS= ${node(get)}`)).toEqual([0, 'asked for http://example.test/a']);
  await until(() => children().length === 1);
  expect(await run(sandbox, 'cat /proc/[0-9]*/comm 2>/dev/null | grep -civE "^(bash|cat|grep)$"')).toEqual([1, '0\n']);
  expect(await run(sandbox, 'ls /proc/$$/fd; :')).toEqual([0, '0\n1\n2\n']);
});

test('listeners and the proxy come, change and go while jobs run', async () => {
  const sandbox = trial.open();
  const isHeld = trial.tether('tether');
  await begin(sandbox, 'exec 3>tether; echo ready; sleep 600');
  const call = async (address: string) => (await run(sandbox, `{ cat </dev/tcp/${address}; } 2>/dev/null`))[1];
  const proxy = '127.0.0.1/${HAMES_PROXY##*:}';

  trial.policy = { listeners: new Map([[5432, says('one')]]) };
  expect([await call('127.0.0.1/5432'), await call('::1/5432')]).toEqual(['one', hasIPv6 ? 'one' : '']);
  trial.policy = { proxy: says('proxy'), listeners: new Map([5432, 6379].map((port) => [port, says(`${port}`)])) };
  expect(await Promise.all(['127.0.0.1/5432', '127.0.0.1/6379', proxy].map(call))).toEqual(['5432', '6379', 'proxy']);
  trial.policy = { proxy: says('new') };
  expect([await call('127.0.0.1/5432'), await call(proxy)]).toEqual(['', 'new']);
  trial.policy = {};
  expect(await run(sandbox, 'echo ${HAMES_PROXY-unset}')).toEqual([0, 'unset\n']);
  expect([isHeld(), sandbox.takeNotices()]).toEqual([true, []]);
});

test('a port that cannot be had is named, and the others work', async () => {
  const sandbox = trial.open();
  await begin(sandbox, serve(3000, '127.0.0.1', '(c) => c.end("own ")'));
  trial.policy = { listeners: new Map([80, 3000, 3001].map((port) => [port, says('host')])) };
  expect(await run(sandbox, 'cat </dev/tcp/127.0.0.1/3000; cat </dev/tcp/127.0.0.1/3001')).toEqual([0, 'own host']);
  expect(sandbox.takeNotices()).toEqual([
    expect.stringMatching(/Port 80 .*below 1024/),
    expect.stringMatching(/Port 3000 .*already listens/),
  ]);
});

test('listeners are back after a restart, and closing leaves no descriptor or connection', async () => {
  const held: Duplex[] = [];
  trial.policy = {
    listeners: new Map([[5432, (connection) => void (connection.write('hi\n'), held.push(connection))]]),
  };
  const sandbox = trial.open();
  const cycle = async () => {
    expect(await run(sandbox, 'head -n 1 </dev/tcp/127.0.0.1/5432')).toEqual([0, 'hi\n']);
    await sandbox.close();
    await until(() => children().length === 0);
    return fs.readdirSync('/proc/self/fd').length;
  };
  const before = await cycle();
  expect(await cycle()).toBeLessThanOrEqual(before);
  expect(held.map((connection) => connection.destroyed)).toEqual([true, true]);
});

test('connect carries any bytes both ways, also to a server that speaks first or after the end of input', async () => {
  const sandbox = trial.open();
  await begin(sandbox, serve(3000, '127.0.0.1', '(c) => (c.write("hi"), c.pipe(c))'));
  const exchange = async (bytes: Buffer) => {
    const connection = (await sandbox.connect!(3000)).end(bytes);
    return (await buffer(connection)).equals(Buffer.concat([Buffer.from('hi'), bytes]));
  };
  expect(await Promise.all([0, 10, 3_000_000].map((size) => exchange(randomBytes(size))))).toEqual([true, true, true]);
});

test.runIf(hasIPv6)('connect finds a server that listens on ::1 alone', async () => {
  const sandbox = trial.open();
  await begin(sandbox, serve(3000, '::1', '(c) => c.end("six")'));
  expect(await text(await sandbox.connect!(3000))).toBe('six');
});

test('connect is refused where nothing listens, and starts no sandbox', async () => {
  const sandbox = trial.open();
  await expect(sandbox.connect!(3000)).rejects.toMatchObject({ code: 'ECONNREFUSED' });
  expect(fs.existsSync(trial.dataDir)).toBe(false);
  await sandbox.start();
  await expect(sandbox.connect!(3000)).rejects.toMatchObject({ code: 'ECONNREFUSED' });
});

test('an idle sandbox with a proxy does not keep its host alive', async () => {
  const source = `
    import { bubblewrapSandbox } from ${JSON.stringify(new URL('bubblewrap.ts', import.meta.url).href)};
    const policy = { proxy() {} };
    const sandbox = bubblewrapSandbox({ ...${JSON.stringify(trial.options())}, policy: async () => policy });
    const script = 'exec 3<>/dev/tcp/127.0.0.1/\${HAMES_PROXY##*:} || exit 1; sleep 600 &';
    process.exitCode = await (await sandbox.exec(script, { onOutput() {} })).exit;`;
  const child = spawn(process.execPath, ['--input-type=module', '-e', source], { env: {}, stdio: 'inherit' });
  expect(await once(child, 'exit')).toEqual([0, null]);
});

test.each([
  ['text that is no message', 'echo "{nonsense" >&3; read -r'],
  ['a message of the wrong kind', `echo '{"cmd":"NODE_HANDLE","type":"none"}' >&3; exit 1`],
])('%s on the channel fails that request, and nothing else', async (_, stand) => {
  // A stand-in for the supervisor, which answers with something other than the opener.
  const holder = spawn('bash', ['-c', `read -r; ${stand}`], {
    stdio: ['pipe', 'ignore', 'ignore', 'pipe'],
  });
  const exit = once(holder, 'exit').then(([code]) => Number(code ?? 1));
  const channel = new SocketChannel({
    outside: holder.stdio[3] as never,
    inside: 3,
    node: process.execPath,
    programs: new HostPrograms({}, () => false),
    run: async () => (holder.stdin!.write('\n'), { exit, write() {}, kill: async () => void holder.kill() }),
  });
  await expect(channel.fetch({ connect: 3000 })).rejects.toThrow('did not hand over');
  holder.stdio[3]!.destroy();
});

test('without a sandbox there is no proxy, listener or connect', async () => {
  trial.policy = { proxy: says('proxy'), env: { VIA: '$HAMES_PROXY' }, git: [['http.proxy', '$HAMES_PROXY']] };
  const sandbox = noSandbox(trial.options());
  const result = await run(sandbox, 'echo ${VIA-unset} ${HAMES_PROXY-unset}; git config http.proxy');
  await sandbox.close();
  expect([result, 'connect' in sandbox && sandbox.connect !== undefined]).toEqual([[1, 'unset unset\n'], false]);
});
