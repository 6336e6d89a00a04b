import { once } from 'node:events';
import { createServer, type Server, type Socket } from 'node:net';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import { parseForward } from './grants.ts';
import { splice } from './splice.ts';

const MOST_CONNECTIONS = 256;

export interface Forwarding {
  warnings: string[];
  close(): void;
}

/** Opens ports of the sandbox on the host's loopback. None of it keeps the process alive. */
export async function forward(texts: readonly string[], sandbox: Sandbox): Promise<Forwarding> {
  const servers: Server[] = [];
  const sockets = new Set<Socket>();
  const warnings: string[] = [];
  const forwards = new Map(texts.map(parseForward).map((each) => [`${each.hostPort}:${each.port}`, each]));
  for (const { hostPort, port } of forwards.values()) {
    // Without a sandbox the port is the host's already, and listening would take it from the server.
    if (!sandbox.confines && sandbox.isLocal && hostPort === port) continue;
    if (!sandbox.connect) {
      const why =
        sandbox.isLocal && sandbox.confines
          ? `this sandbox shares your loopback. Open the port with --allow-net localhost:${port}`
          : 'this kind of sandbox has no way to';
      warnings.push(`Port ${port} is not forwarded: ${why}.`);
      continue;
    }
    const server = createServer({ allowHalfOpen: true, noDelay: true }, (socket) => {
      sockets.add(socket.unref());
      socket.on('error', () => {}).once('close', () => sockets.delete(socket));
      sandbox.connect!(port).then(
        (inside) => splice(socket, inside),
        () => socket.destroy(),
      );
    });
    server.maxConnections = MOST_CONNECTIONS;
    try {
      await once(server.unref().listen(hostPort, '127.0.0.1'), 'listening');
      // A failure to accept one connection must not end the process.
      servers.push(server.on('error', () => {}));
    } catch (error) {
      const why = (error as NodeJS.ErrnoException).code === 'EADDRINUSE' ? 'is in use' : 'cannot be opened';
      warnings.push(
        `Port ${port} is not forwarded: port ${hostPort} of this machine ${why}. Name another with --forward HOST_PORT:${port}.`,
      );
    }
  }
  return {
    warnings,
    close(): void {
      for (const server of servers) server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
