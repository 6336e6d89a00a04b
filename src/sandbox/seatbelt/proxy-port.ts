import { hash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import type { SandboxPolicy } from '../policy.ts';

const HEAD_BYTES = 64 * 1024;
const HEAD_MS = 10_000;
/** Git sends its login only after this. */
const CHALLENGE =
  'HTTP/1.1 407 Proxy Authentication Required\r\nproxy-authenticate: Basic realm="hames"\r\nconnection: close\r\ncontent-length: 0\r\n\r\n';

/** The proxy's port on the host's loopback. Any program of this machine can connect, so a connection must show a secret. */
export class ProxyPort {
  /** Gets each connection that did, with nothing read from it. */
  serve: SandboxPolicy['proxy'];
  readonly #login = `hames:${randomBytes(24).toString('hex')}`;
  readonly #sockets = new Set<Socket>();
  readonly #server = createServer({ allowHalfOpen: true, noDelay: true }, (socket) => this.#admit(socket));
  port = 0;

  get url(): string {
    return `http://${this.#login}@127.0.0.1:${this.port}`;
  }

  async open(): Promise<this> {
    await once(this.#server.listen(0, '127.0.0.1'), 'listening');
    // A failure to accept one connection must not end the process.
    this.port = (
      this.#server
        .unref()
        .on('error', () => {})
        .address() as AddressInfo
    ).port;
    return this;
  }

  close(): void {
    this.#server.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  #admit(socket: Socket): void {
    this.#sockets.add(socket.unref());
    const timer = setTimeout(() => socket.destroy(), HEAD_MS).unref();
    socket.on('error', () => {}).on('close', () => (clearTimeout(timer), this.#sockets.delete(socket)));
    let head = Buffer.alloc(0);
    const onData = (chunk: Buffer): void => {
      head = Buffer.concat([head, chunk]);
      const end = head.indexOf('\r\n\r\n');
      if (end < 0 && head.length <= HEAD_BYTES) return;
      socket.off('data', onData);
      const shown = /\r\nproxy-authorization:\s*basic +(\S+)/i.exec(head.toString('latin1', 0, Math.max(end, 0)))?.[1];
      // Hashes, so that the time taken tells nothing of the secret.
      if (!this.serve || hash('sha256', shown ?? '') !== hash('sha256', btoa(this.#login)))
        return void socket.end(CHALLENGE);
      clearTimeout(timer);
      socket.pause().unshift(head);
      this.serve(socket);
    };
    socket.on('data', onData);
  }
}
