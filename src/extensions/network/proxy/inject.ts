import type { IncomingHttpHeaders } from 'node:http';
import { type Credential, placeholderOf } from '../vault.ts';

const GIT_PATH = /\/(?:info\/refs\?service=)?git-(?:upload|receive)-pack$/;

/** Node's headers hold one byte a character. */
function asBytes(text: string): string {
  return Buffer.from(text).toString('latin1');
}

function basic(login: string): string {
  return `Basic ${btoa(login)}`;
}

/** The headers with real secrets in them, or nothing if the request uses none of these credentials. */
export function withSecrets(
  headers: IncomingHttpHeaders,
  path: string,
  credentials: readonly Credential[],
): IncomingHttpHeaders | undefined {
  let used = false;
  const fill = (text: string): string =>
    credentials.reduce(
      (filled, credential) =>
        filled.replaceAll(placeholderOf(credential), () => {
          used = true;
          return asBytes(credential.secret);
        }),
      text,
    );
  const filled: IncomingHttpHeaders = {};
  for (const [name, value] of Object.entries(headers))
    filled[name] = typeof value === 'string' && name !== 'host' ? fill(value) : value;

  const encoded = /^basic +([\w+/=]+)$/i.exec(headers.authorization ?? '')?.[1];
  if (encoded) filled.authorization = basic(fill(Buffer.from(encoded, 'base64').toString('latin1')));
  if (used) return filled;
  if (headers.authorization !== undefined || !GIT_PATH.test(path)) return undefined;
  const { user, secret } = credentials[0]!;
  return { ...headers, authorization: basic(asBytes(`${user}:${secret}`)) };
}
