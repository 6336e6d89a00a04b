import { readFileSync } from 'node:fs';
import { getCACertificates } from 'node:tls';
import { BUNDLE_VARIABLES } from './variables.ts';

function certificatesIn(path: string | undefined): string[] {
  try {
    // Such a file may also hold a private key, which must stay where it is.
    const text = path ? readFileSync(path, 'utf8') : '';
    return text.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  } catch {
    // As the tools do that read these variables; the connection then fails with a certificate error.
    return [];
  }
}

/** The certificates that the user's variables name. */
export function customRoots(env: NodeJS.ProcessEnv): string[] {
  const paths = new Set(['NODE_EXTRA_CA_CERTS', ...BUNDLE_VARIABLES].map((name) => env[name]));
  return [...new Set([...paths].flatMap(certificatesIn))];
}

/** The user's certificates, the system's and Node's. */
export function roots(env: NodeJS.ProcessEnv): string[] {
  const all = [...customRoots(env), ...getCACertificates('system'), ...getCACertificates('bundled')];
  return [...new Map(all.map((pem) => [pem.replaceAll(/\s/g, ''), pem.trim()])).values()];
}
