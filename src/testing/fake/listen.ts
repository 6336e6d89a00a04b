import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';

export interface Listener {
  /** Without a trailing slash. */
  url: string;
  /** Ends open responses too. */
  close(): Promise<void>;
}

/** Serves on a free port of loopback. A handler that fails loses its connection. */
export async function listen(
  handle: (request: IncomingMessage, body: string, response: ServerResponse) => Promise<void> | void,
): Promise<Listener> {
  // With no time limit on idle connections, a slow step of a test sees the same connection as a quick one.
  const server = createServer({ keepAliveTimeout: 0 }, (request, response): void => {
    text(request)
      .then((body) => handle(request, body, response))
      .catch(() => response.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    close: (): Promise<void> =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}
