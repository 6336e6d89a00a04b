import { execFile } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer as createHttpServer, type RequestListener } from 'node:http';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { Duplex } from 'node:stream';
import { buffer, text } from 'node:stream/consumers';
import { brotliCompressSync, gzipSync, zstdCompressSync } from 'node:zlib';
import { describe, expect, onTestFinished, test } from 'vitest';
import { has } from '../../../../test/programs.ts';
import { scratch } from '../../../../test/support.ts';
import { Authority } from '../certificates.ts';
import { freePort, listen, site, TOKEN, trustIn } from '../fixture.ts';
import { covers, parseGrant } from '../grants.ts';
import { splice } from '../splice.ts';
import { type Gate, Refusal, type Write } from './gate.ts';
import { MOST_CONNECTIONS, NetworkProxy } from './index.ts';

const PLACEHOLDER = 'hames-vault-KEY-placeholder';
const ok: RequestListener = (_request, response) => response.end('ok');

interface Setup {
  allow?: string[];
  /** The hosts that the token is bound to. */
  bound?: string[];
  env?: Record<string, string>;
  /** The proxy gets bare streams, as a remote sandbox gives them. */
  streams?: boolean;
  refuseWrites?: boolean;
}

/** A proxy on a port of its own, to which every name resolves to loopback. */
async function start({ allow = ['*.test', 'localhost'], bound, env, streams, refuseWrites }: Setup = {}) {
  const folder = scratch();
  const [writes, failures, lookups]: [Write[], string[], string[]] = [[], [], []];
  const grants = allow.map(parseGrant);
  const gate: Gate = {
    grants: () => grants,
    admit: async (target) => {
      if (!grants.some((grant) => covers(grant, target))) throw new Refusal('not granted');
    },
    inside: async () => undefined,
    permit: async (write) => {
      writes.push(write);
      if (refuseWrites) throw new Refusal('no writes');
    },
    reached: () => {},
    failed: (line) => failures.push(line),
  };
  const authority = new Authority();
  const vault = bound && { authority, credentials: [{ name: 'KEY', hosts: bound, user: 'u', secret: TOKEN }] };
  const resolve = async (name: string) => (lookups.push(name), ['127.0.0.1']);
  const proxy = new NetworkProxy({ gate, env: { ...trustIn(folder), ...env }, vault, resolve });
  onTestFinished(() => proxy.close());
  const port = await listen(
    createServer({ allowHalfOpen: true }, (socket) =>
      proxy.accept(streams ? Duplex.fromWeb(Duplex.toWeb(socket)) : socket),
    ),
  );
  const sessionCa = join(folder, 'session.pem');
  writeFileSync(sessionCa, authority.certificate);
  const curl = (...args: string[]) =>
    new Promise<string>((done) => {
      const trust = bound ? sessionCa : join(folder, 'own-ca.pem');
      const all = ['-q', '-sS', '--proxy', `http://127.0.0.1:${port}`, '--cacert', trust, ...args];
      execFile('curl', all, { env: { PATH: process.env.PATH }, cwd: folder }, (_, out, err) => done(out + err));
    });
  const raw = (request: string) => {
    const socket = connect(port, '127.0.0.1');
    socket.write(request);
    return socket;
  };
  return { proxy, curl, raw, writes, failures, lookups, folder };
}

describe.runIf(has('curl'))('reaching hosts', () => {
  test.for([false, true])('HTTP and HTTPS reach a granted name, resolved once (bare streams: %s)', async (streams) => {
    const [plain, secure] = [await site(ok), await site(ok, ['b.test'])];
    const { curl, lookups } = await start({ streams });
    expect(await curl(`http://A.test.:${plain.port}/x?y=%2F`, '-H', 'Host: other.test')).toBe('ok');
    expect(plain.seen).toMatchObject([{ url: '/x?y=%2F', headers: { host: `a.test:${plain.port}` } }]);
    expect(plain.seen[0]!.headers).not.toHaveProperty('proxy-connection');
    // The client trusts only the server's own authority, so nothing was intercepted.
    expect(await curl(`https://b.test:${secure.port}/`)).toBe('ok');
    expect(lookups).toEqual(['a.test', 'b.test']);
  });

  test('a host that is not granted is neither looked up nor reached', async () => {
    const server = await site(ok);
    const { curl, lookups } = await start({ allow: ['a.test'] });
    expect(await curl('-i', `http://b.test:${server.port}/`)).toMatch(/403 Forbidden.*not granted/s);
    expect(await curl('--proxytunnel', server.url)).toContain('403');
    expect([lookups, server.seen]).toEqual([[], []]);
  });

  test('a granted name that resolves to loopback is refused without a connection', async () => {
    let connections = 0;
    const port = await listen(createServer(() => connections++));
    const { curl } = await start({ allow: ['a.test'] });
    expect(await curl(`http://a.test:${port}/`)).toContain(`--allow-net 127.0.0.1:${port}`);
    expect(await curl(`https://a.test:${port}/`)).toContain('403');
    expect(connections).toBe(0);
  });

  test('a dead, garbling or vanishing server is one failed request', async () => {
    const garbling = await listen(createServer((socket) => socket.end('HTTP/1.1 099 x\r\n\r\n')));
    const vanishing = await site((_request, response) => response.write('half', () => response.destroy()));
    const server = await site(ok);
    const { curl, failures } = await start();
    const dead = await freePort();
    expect(await curl('-i', `http://a.test:${dead}/`)).toContain('502 Bad Gateway');
    expect(await curl(`https://a.test:${dead}/`)).toContain('502');
    expect(failures[0]).toContain(`a.test:${dead} could not be reached`);
    expect(await curl(`http://localhost:${dead}/`)).toContain('Empty reply');
    expect(await curl('-i', `http://a.test:${garbling}/`)).toContain('502 Bad Gateway');
    expect(await curl(vanishing.url)).toMatch(/curl: \((18|56)\)/);
    expect(await curl(server.url)).toBe('ok');
  });

  test('a kept connection that the server drops is replaced for a read, but no write is sent twice', async () => {
    const used = new WeakSet();
    const server = await site(({ socket }, response) =>
      used.has(socket) ? socket.destroy() : (used.add(socket), response.end('ok')),
    );
    const { curl } = await start();
    expect([await curl(server.url), await curl(server.url)]).toEqual(['ok', 'ok']);
    expect(await curl(server.url, '-d', 'x')).toContain('Empty reply');
    expect(server.seen.map(({ method }) => method)).toEqual(['GET', 'GET', 'GET', 'POST']);
  });

  test('what is no proxy request, or has huge headers, is refused', async () => {
    const { raw } = await start();
    for (const start of ['GET /', 'GET https://a.test/', 'CONNECT a.test', 'CONNECT a.test:0', 'nonsense'])
      expect(await text(raw(`${start} HTTP/1.1\r\nhost: a\r\nconnection: close\r\n\r\n`))).toMatch(/^HTTP\/1.1 400/);
    const [reply] = await once(raw(`GET http://a.test/ HTTP/1.1\r\nx: ${'a'.repeat(66_000)}`), 'data');
    expect(String(reply)).toMatch(/^HTTP\/1.1 431/);
  });

  test('a tunnel keeps early bytes, and carries the reply after a half close', async () => {
    const reply = (socket: Duplex) => {
      let heard = '';
      socket.on('data', (chunk) => (heard += chunk)).on('end', () => socket.end(heard.toUpperCase()));
    };
    const port = await listen(createServer({ allowHalfOpen: true }, reply));
    const { raw } = await start();
    const socket = raw(`CONNECT a.test:${port} HTTP/1.1\r\n\r\nearly `);
    expect(await text(socket.end('late'))).toBe('HTTP/1.1 200 Connection established\r\n\r\nEARLY LATE');
  });

  test('a WebSocket upgrade is passed on', async () => {
    const server = createHttpServer().on('upgrade', ({ url }, socket) => socket.end(`HTTP/1.1 101 OK\r\n\r\n${url}`));
    const port = await listen(server);
    const { raw } = await start();
    const request = `GET http://a.test:${port}/ws HTTP/1.1\r\nhost: a.test\r\nconnection: upgrade\r\nupgrade: websocket\r\n\r\n`;
    expect(await text(raw(request))).toBe('HTTP/1.1 101 OK\r\n\r\n/ws');
  });

  test('connections are bounded, and closing ends them all', async () => {
    let open = 0;
    const port = await listen(createServer((socket) => (open++, socket.resume().on('close', () => open--))));
    const { raw, proxy, failures } = await start();
    const tunnel = () =>
      raw(`CONNECT a.test:${port} HTTP/1.1\r\n\r\n`)
        .on('error', () => {})
        .resume();
    const sockets = Array.from({ length: MOST_CONNECTIONS }, tunnel);
    await expect.poll(() => open).toBe(MOST_CONNECTIONS);
    await new Promise((done) => tunnel().on('close', done));
    expect(failures).toEqual(['Commands may have 256 connections or requests open at once.']);
    proxy.close();
    await expect.poll(() => [open, sockets.every((socket) => socket.destroyed)]).toEqual([0, true]);
  });

  test("the user's own proxy is used with its login, but not for NO_PROXY", async () => {
    const [plain, secure] = [await site(ok), await site(ok, ['a.test'])];
    const asked: string[] = [];
    const parent = createHttpServer(({ url, headers }, response) => {
      asked.push(`${url} ${headers['proxy-authorization']}`);
      response.end('from the parent');
    }).on('connect', ({ url, headers }, socket) => {
      asked.push(`${url} ${headers['proxy-authorization']}`);
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      splice(socket, connect(secure.port, '127.0.0.1'));
    });
    const url = `http://me:pw@127.0.0.1:${await listen(parent)}`;
    const host = `a.test:${secure.port}`;
    const { curl } = await start({
      env: { HTTPS_PROXY: url, http_proxy: url, NO_PROXY: 'x, near.test' },
      bound: [host],
    });
    expect(await curl(`https://${host}/`, '-H', `x-key: ${PLACEHOLDER}`)).toBe('ok');
    expect(secure.seen[0]!.headers['x-key']).toBe(TOKEN);
    expect(await curl(`http://b.test:${plain.port}/p`)).toBe('from the parent');
    expect(await curl(`http://near.test:${plain.port}/`)).toBe('ok');
    expect(asked).toEqual([`${host} Basic ${btoa('me:pw')}`, `http://b.test:${plain.port}/p Basic ${btoa('me:pw')}`]);
  });

  test.for(['socks5://me:hunter2@127.0.0.1:1', 'http://me:hunter2@[oops'])(
    "a proxy of the user's that cannot be used is not bypassed: %s",
    async (url) => {
      const [plain, secure] = [await site(ok), await site(ok, ['a.test'])];
      const { curl, failures } = await start({ env: { HTTPS_PROXY: url, http_proxy: url, NO_PROXY: 'near.test' } });
      await curl(`https://a.test:${secure.port}/`);
      await curl(`http://a.test:${plain.port}/`);
      expect([plain.seen, secure.seen]).toEqual([[], []]);
      expect(failures).toEqual([expect.stringContaining('HTTPS_PROXY'), expect.stringContaining('http_proxy')]);
      expect(failures.join()).not.toContain('hunter2');
      expect(await curl(`http://near.test:${plain.port}/`)).toBe('ok');
    },
  );
});

describe.runIf(has('curl'))('credentials', () => {
  async function bound(handle = ok, setup: Setup = {}, names = ['api.test']) {
    const server = await site(handle, names);
    const host = `api.test:${server.port}`;
    return { server, url: `https://${host}`, ...(await start({ bound: [host], ...setup })) };
  }
  const bearer = ['-H', `Authorization: Bearer ${PLACEHOLDER}`];

  test.for([false, true])('the placeholder is replaced in headers and in Basic (bare streams: %s)', async (streams) => {
    const { server, url, curl } = await bound(ok, { streams });
    await curl(`${url}/?q=${PLACEHOLDER}`, ...bearer);
    await curl(url, '-u', `me:${PLACEHOLDER}`);
    await curl(url);
    expect(server.seen.map(({ headers }) => headers.authorization)).toEqual([
      `Bearer ${TOKEN}`,
      `Basic ${btoa(`me:${TOKEN}`)}`,
      undefined,
    ]);
    expect(server.seen[0]!.url).toBe(`/?q=${PLACEHOLDER}`);
  });

  test('another host or port gets only the placeholder', async () => {
    const other = await site(ok, ['api.test']);
    const { server, curl } = await bound();
    await curl('-k', `https://api.test:${other.port}/`, ...bearer);
    await curl('-k', `https://alias.test:${server.port}/`, ...bearer);
    const sent = [...other.seen, ...server.seen].map(({ headers }) => headers.authorization);
    expect(sent).toEqual([`Bearer ${PLACEHOLDER}`, `Bearer ${PLACEHOLDER}`]);
  });

  test('a request for another Host than the tunnel is refused', async () => {
    const { server, url, curl } = await bound();
    expect(await curl('-i', url, '-H', 'Host: other.test', ...bearer)).toContain('421');
    expect(await curl('-i', url, '--request-target', 'https://other.test/', ...bearer)).toContain('421');
    expect(server.seen).toEqual([]);
  });

  test('a server with a wrong or untrusted certificate gets nothing', async () => {
    const misnamed = await bound(ok, { env: { NODE_TLS_REJECT_UNAUTHORIZED: '0' } }, ['other.test']);
    expect(await misnamed.curl(misnamed.url, ...bearer)).toContain("does not match certificate's altnames");
    const untrusted = await bound(ok, { env: { SSL_CERT_FILE: '' } });
    expect(await untrusted.curl(untrusted.url, ...bearer)).toContain('unable to verify');
    expect([misnamed.server.seen, untrusted.server.seen]).toEqual([[], []]);
  });

  test('plain HTTP carries a secret only to loopback', async () => {
    const server = await site(ok);
    const { curl } = await start({ bound: [`api.test:${server.port}`, server.host] });
    for (const tunnel of [[], ['--proxytunnel']])
      expect(await curl(...tunnel, `http://api.test:${server.port}/`, ...bearer)).toContain(
        'never sent over plain HTTP',
      );
    expect(server.seen).toEqual([]);
    for (const tunnel of [[], ['--proxytunnel']]) await curl(...tunnel, server.url, ...bearer);
    expect(server.seen.map(({ headers }) => headers.authorization)).toEqual([`Bearer ${TOKEN}`, `Bearer ${TOKEN}`]);
  });

  const same = (bytes: Buffer) => bytes;
  test.for([
    ['identity', same],
    ['gzip', gzipSync],
    ['br', brotliCompressSync],
    ['zstd', zstdCompressSync],
  ] as const)('an echoed secret is masked in the status, the headers and a body in %s', async ([coding, pack]) => {
    const { url, curl } = await bound(({ headers: { authorization } }, response) => {
      response.writeHead(200, `Fine ${TOKEN}`, { 'content-encoding': coding, 'set-cookie': ['a=1', `b=${TOKEN}`] });
      for (const byte of pack(Buffer.from(`[${TOKEN}] [${authorization}]`))) response.write(Buffer.of(byte));
      response.end();
    });
    const output = await curl('-i', '--compressed', url, '-u', `me:${PLACEHOLDER}`);
    const stars = '*'.repeat(TOKEN.length);
    for (const part of [`200 Fine ${stars}`, 'set-cookie: a=1', `b=${stars}`, `[${stars}] [Basic bWU6****`])
      expect(output).toContain(part);
    expect(output).not.toContain(TOKEN);
  });

  test('a body in an unknown coding is not delivered', async () => {
    const { url, curl } = await bound((_request, response) => response.setHeader('content-encoding', 'odd').end(TOKEN));
    expect(await curl(url, ...bearer)).toMatch(/^hames: .* cannot be checked for the secret/);
  });

  test('only a write with a credential needs permission, and a refused one is not sent', async () => {
    const { server, url, curl, writes } = await bound(ok, { refuseWrites: true });
    for (const args of [
      ['-I', ...bearer],
      ['-X', 'OPTIONS', ...bearer],
      ['-d', 'anonymous'],
    ])
      await curl(url, ...args);
    expect(await curl(`${url}/a`, '-d', '{"a":1}', ...bearer)).toContain('no writes');
    await curl(`${url}/b`, '-X', 'DELETE', ...bearer);
    await curl(`${url}/c`, '-H', 'X-HTTP-Method-Override: DELETE', ...bearer);
    await curl(`${url}/api/git-upload-pack`, '-d', 'x');
    expect(writes.map(({ title, detail }) => [title, detail])).toEqual([
      [`POST ${url}/a`, '{"a":1}'],
      [`DELETE ${url}/b`, undefined],
      [`GET ${url}/c, x-http-method-override: DELETE`, undefined],
      [`POST ${url}/api/git-upload-pack`, 'x'],
    ]);
    expect(server.seen.map(({ method }) => method)).toEqual(['HEAD', 'OPTIONS', 'POST']);
  });

  test('two writes are the same if their bodies are, whatever the boundary of a form', async () => {
    const { url, curl, writes } = await bound();
    for (const field of ['a=1', 'a=1', 'a=2']) await curl(url, '-F', field, ...bearer);
    expect(writes.map(({ key }) => key === writes[0]!.key)).toEqual([true, true, false]);
  });

  test('a large upload arrives whole, with a length or chunked', async () => {
    const sum = (bytes: Buffer) => createHash('sha256').update(bytes).digest('hex');
    const { url, curl, folder } = await bound(
      (request, response) => void buffer(request).then((all) => response.end(sum(all))),
    );
    const bytes = randomBytes(5_000_000);
    writeFileSync(join(folder, 'big'), bytes);
    expect(await curl(url, '--data-binary', '@big', ...bearer)).toBe(sum(bytes));
    expect(
      await curl(url, '-X', 'DELETE', '--data-binary', '@big', '-H', 'Transfer-Encoding: chunked', ...bearer),
    ).toBe(sum(bytes));
  });
});
