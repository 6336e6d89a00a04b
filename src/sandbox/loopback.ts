import { createServer, Socket, type Server, type SocketConstructorOpts } from 'node:net';
import type { Duplex } from 'node:stream';
import { messageOf } from '../protocol/errors.ts';
import type { Network } from './instance.ts';
import type { SandboxPolicy } from './policy.ts';
import { SocketChannel, type ChannelEnds, type Offer, type SocketRequest } from './socket-channel.ts';

/** Above the ports that Linux hands out by itself, and none that a known server takes. */
const PROXY_PORT = 64_913;

const CAUSES: Record<string, string> = {
  EADDRINUSE: 'a process in the sandbox already listens there',
  EACCES: 'nothing in the sandbox may listen on a port below 1024',
};

/** The loopback of a sandbox that has its own network. hames accepts on its sockets directly, with no relay. */
export class Loopback implements Network {
  readonly #channel: SocketChannel;
  readonly #notify: (notice: string) => void;
  readonly #servers = new Map<number, Server[]>();
  readonly #connections = new Set<Socket>();
  #handlers = new Map<number, (connection: Duplex) => void>();

  constructor(ends: ChannelEnds, notify: (notice: string) => void) {
    this.#channel = new SocketChannel(ends);
    this.#notify = notify;
  }

  async obey({ proxy, listeners }: SandboxPolicy): Promise<string | undefined> {
    this.#handlers = new Map(listeners);
    if (proxy) this.#handlers.set(PROXY_PORT, proxy);
    for (const port of this.#servers.keys()) if (!this.#handlers.has(port)) this.#release(port);
    const ports = [...this.#handlers.keys()].filter((port) => !this.#servers.has(port));
    if (ports.length > 0) await this.#listen(ports);
    return proxy && this.#servers.has(PROXY_PORT) ? `http://127.0.0.1:${PROXY_PORT}` : undefined;
  }

  async connect(port: number): Promise<Duplex> {
    const offers = await this.#channel.fetch({ connect: port });
    const handle = offers.find((offer) => offer.handle)?.handle;
    if (handle) return this.#hold(new Socket({ handle, allowHalfOpen: true } as SocketConstructorOpts).setNoDelay());
    const code = offers[0]?.code;
    throw Object.assign(new Error(`Nothing in the sandbox answers on port ${port} (${code}).`), { code });
  }

  close(): void {
    for (const port of this.#servers.keys()) this.#release(port);
    for (const connection of this.#connections) connection.destroy();
  }

  /** A port that cannot be had keeps no command from running. It is tried again when the policy next changes. */
  async #listen(ports: number[]): Promise<void> {
    const listen: SocketRequest['listen'] = ports.flatMap((port) => [
      [port, '127.0.0.1'],
      [port, '::1'],
    ]);
    const offers = await this.#channel
      .fetch({ listen })
      .catch((error: unknown): Offer[] => ports.map((port) => ({ port, code: messageOf(error) })));
    for (const { port, handle } of offers) if (handle) this.#serve(port, handle);
    for (const port of ports) {
      // A system without IPv6 has no ::1.
      const code = offers.find(
        (offer) => offer.port === port && !/^(?:EADDRNOTAVAIL|EAFNOSUPPORT|)$/.test(offer.code ?? ''),
      )?.code;
      if (!code) continue;
      this.#release(port);
      const name = port === PROXY_PORT ? 'The network proxy' : `Port ${port} of the user's machine`;
      this.#notify(`${name} cannot be reached from the sandbox: ${CAUSES[code] ?? code}.`);
    }
  }

  #serve(port: number, handle: object): void {
    const server = createServer({ allowHalfOpen: true, noDelay: true }, (connection) => {
      const handler = this.#handlers.get(port);
      if (handler) handler(this.#hold(connection.unref()));
      else connection.destroy();
    });
    server.on('error', () => {}).listen(handle);
    this.#servers.set(port, [...(this.#servers.get(port) ?? []), server.unref()]);
  }

  #release(port: number): void {
    for (const server of this.#servers.get(port) ?? []) server.close();
    this.#servers.delete(port);
  }

  #hold(connection: Socket): Socket {
    this.#connections.add(connection);
    return connection.on('error', () => {}).on('close', () => this.#connections.delete(connection));
  }
}
