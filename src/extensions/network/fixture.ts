// Servers on loopback for the network's tests. Each is closed when its test ends.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type RequestListener } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { type AddressInfo, createServer as createTcpServer, type Server, type Socket } from 'node:net';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { Authority } from './certificates.ts';

export const TOKEN = 'tok-7f3a9c41e8b2d605/real+secret';

export async function listen(server: Server): Promise<number> {
  const sockets = new Set<Socket>();
  server.on('connection', (socket) => sockets.add(socket.on('error', () => {})));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return (server.address() as AddressInfo).port;
}

/** A port that was free a moment ago. */
export async function freePort(): Promise<number> {
  const server = createTcpServer();
  const port = await listen(server);
  await once(server.close(), 'close');
  return port;
}

/** The authority of the tests' own HTTPS servers. */
const serverAuthority = new Authority();

/** The variable that makes a user trust those servers. */
export function trustIn(folder: string): { SSL_CERT_FILE: string } {
  const path = join(folder, 'own-ca.pem');
  writeFileSync(path, serverAuthority.certificate);
  return { SSL_CERT_FILE: path };
}

export interface Site {
  port: number;
  host: string;
  url: string;
  seen: { method: string; url: string; headers: IncomingHttpHeaders }[];
}

/** An HTTP server, or with the names for its certificate an HTTPS one. */
export async function site(handle: RequestListener, names?: string[]): Promise<Site> {
  const seen: Site['seen'] = [];
  const server = names ? createHttpsServer(serverAuthority.issue(names), handle) : createServer(handle);
  server.on('request', ({ method = '', url = '', headers }: IncomingMessage) => seen.push({ method, url, headers }));
  const port = await listen(server);
  return { port, host: `127.0.0.1:${port}`, url: `${names ? 'https' : 'http'}://127.0.0.1:${port}`, seen };
}

export interface GitSite extends Site {
  /** What a ref of `repo.git` points at; empty if there is none. */
  ref(name: string): string;
}

/** Git's own smart HTTP backend over HTTPS, with one repository, for whoever logs in with the token. */
export async function gitSite(folder: string, user = 'x-access-token'): Promise<GitSite> {
  const env = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: '1' };
  const repository = join(folder, 'repo.git');
  execFileSync('git', ['init', '--quiet', '--bare', '--initial-branch=main', repository], { env });
  const serve = async (...[request, response]: Parameters<RequestListener>): Promise<unknown> => {
    const { headers, method, url = '' } = request;
    const input = await buffer(request);
    if (headers.authorization !== `Basic ${btoa(`${user}:${TOKEN}`)}`)
      return response.writeHead(401, { 'www-authenticate': 'Basic realm="git"' }).end();
    const [PATH_INFO, QUERY_STRING] = url.split('?');
    const backend = spawn('git', ['http-backend'], {
      env: {
        ...env,
        GIT_PROJECT_ROOT: folder,
        GIT_HTTP_EXPORT_ALL: '1',
        REMOTE_USER: user,
        REQUEST_METHOD: method,
        PATH_INFO,
        QUERY_STRING,
        CONTENT_TYPE: headers['content-type'],
        HTTP_CONTENT_ENCODING: headers['content-encoding'],
        HTTP_GIT_PROTOCOL: headers['git-protocol'] as string | undefined,
      },
    });
    backend.stdin.on('error', () => {}).end(input);
    const output = await buffer(backend.stdout);
    const split = output.indexOf('\r\n\r\n');
    const lines = output.toString('latin1', 0, split).split('\r\n');
    const head = Object.fromEntries(lines.map((line) => line.split(': '))) as Record<string, string>;
    return response.writeHead(parseInt(head.Status ?? '200'), head).end(output.subarray(split + 4));
  };
  const served = await site(
    (request, response) => void serve(request, response).catch(() => response.destroy()),
    ['127.0.0.1', 'git.test'],
  );
  const list = ['-C', repository, 'for-each-ref', '--format=%(objectname)'];
  return { ...served, ref: (name) => execFileSync('git', [...list, name], { env, encoding: 'utf8' }).trim() };
}

/** An npm registry with one package, `greeting`. With `names` it speaks HTTPS and demands the token. */
export async function registry(folder: string, names?: string[]): Promise<Site> {
  const manifest = { name: 'greeting', version: '1.0.0' };
  mkdirSync(join(folder, 'package'));
  writeFileSync(join(folder, 'package/package.json'), JSON.stringify(manifest));
  writeFileSync(join(folder, 'package/index.js'), "module.exports = 'hello from the registry';");
  execFileSync('tar', ['-czf', 'greeting.tgz', 'package'], { cwd: folder });
  return site(({ url, headers }, response) => {
    const dist = { tarball: `${names ? 'https' : 'http'}://${headers.host}/greeting.tgz` };
    const all = { name: 'greeting', 'dist-tags': { latest: '1.0.0' }, versions: { '1.0.0': { ...manifest, dist } } };
    if (names && headers.authorization !== `Bearer ${TOKEN}`) response.writeHead(401).end();
    else if (url === '/greeting') response.setHeader('content-type', 'application/json').end(JSON.stringify(all));
    else if (url === '/greeting.tgz') response.end(readFileSync(join(folder, 'greeting.tgz')));
    else response.writeHead(404).end();
  }, names);
}
