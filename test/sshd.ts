import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import { tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { attempt } from '../src/sandbox/paths.ts';
import { quote } from '../src/sandbox/run.ts';
import { has } from './programs.ts';

const SSHD = '/usr/sbin/sshd';

/** An account such as `nobody` cannot log in. */
export const hasSshd: boolean =
  fs.existsSync(SSHD) && has('ssh', 'ssh-keygen') && (attempt(() => userInfo().shell?.endsWith('sh')) ?? false);

export interface Sshd {
  /** The home folder of whoever logs in. */
  home: string;
  /** The client's private key. */
  key: string;
  /** A command line that logs in, and reads none of the user's settings. `options` replace the one that names the key. */
  ssh(options?: string): string;
  /** How many connections were made. */
  count(): number;
  /** Cuts every connection. */
  drop(): void;
  close(): Promise<void>;
}

/** A real OpenSSH server on a loopback port, with keys of its own, that lets in the user who runs the tests. */
export async function startSshd(): Promise<Sshd> {
  const folder = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'hames-sshd-')));
  const at = (name: string): string => join(folder, name);
  for (const name of ['host', 'key']) execFileSync('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', at(name)]);
  fs.mkdirSync(at('home'));
  fs.writeFileSync(at('banner'), 'Authorised use only.\n');
  fs.writeFileSync(at('known'), `test ${fs.readFileSync(at('host.pub'), 'utf8')}`);
  // Debian's sshd, as root, wants the empty folder that its service would make.
  if (process.getuid?.() === 0) fs.mkdirSync('/run/sshd', { recursive: true, mode: 0o755 });
  const settings = [
    `HostKey=${at('host')}`,
    `AuthorizedKeysFile=${at('key.pub')}`,
    `Banner=${at('banner')}`,
    `SetEnv=HOME=${at('home')}`,
    'StrictModes=no',
    'PermitUserRC=no',
    'LogLevel=QUIET',
  ].flatMap((setting) => ['-o', setting]);

  // One sshd for each connection, as under inetd: the port is known at once, and no daemon can be left behind.
  const sockets: Socket[] = [];
  const ended: Promise<unknown>[] = [];
  const server = createServer({ noDelay: true }, (socket) => {
    const child = spawn(SSHD, ['-i', '-e', '-f', '/dev/null', ...settings], {
      env: {},
      stdio: ['pipe', 'pipe', 'ignore'],
    });
    sockets.push(socket.on('error', () => {}).on('close', () => child.stdin.destroy()));
    ended.push(once(child, 'exit'));
    socket.pipe(child.stdin.on('error', () => {}));
    child.stdout.pipe(socket).on('close', () => child.stdout.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const drop = (): void => sockets.forEach((socket) => socket.destroy());
  const trust = `-o HostKeyAlias=test -o GlobalKnownHostsFile=/dev/null -o UserKnownHostsFile=${quote(at('known'))}`;
  const target = `-p ${(server.address() as AddressInfo).port} ${userInfo().username}@127.0.0.1`;
  return {
    home: at('home'),
    key: at('key'),
    ssh: (options = `-i ${quote(at('key'))}`) =>
      `ssh -F /dev/null -o KexAlgorithms=curve25519-sha256 ${trust} ${options} ${target}`,
    count: () => sockets.length,
    drop,
    async close(): Promise<void> {
      drop();
      await Promise.all([...ended, once(server.close(), 'close')]);
      fs.rmSync(folder, { recursive: true, force: true });
    },
  };
}
