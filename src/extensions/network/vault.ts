// The vault's files: one for each entry, so that two writers never lose each other's.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { HamesError } from '../../protocol/errors.ts';
import { covers, parseAuthority, type Target } from './grants.ts';

export interface Credential {
  /** The variable that holds its placeholder. */
  name: string;
  /** Each is `HOST[:PORT]`; without a port, 443. */
  hosts: string[];
  /** The name that goes with the secret in git's Basic authentication. */
  user: string;
  /** The folder that it is kept to. */
  project?: string;
  secret: string;
}

export function vaultFolder(dataDir: string): string {
  return join(dataDir, 'vault');
}

function readEntry(path: string): Credential {
  try {
    const entry = JSON.parse(readFileSync(path, 'utf8')) as Credential;
    const texts = [entry.name, entry.user, entry.secret, entry.project ?? '/', ...entry.hosts];
    if (texts.every((text) => typeof text === 'string' && text) && entry.hosts.every(parseAuthority)) return entry;
  } catch {
    // The parser's message would quote the secret.
  }
  throw new HamesError('invalid_settings', `The vault entry ${path} cannot be read. Delete it, and add it again.`);
}

export function readVault(dataDir: string): Credential[] {
  const folder = vaultFolder(dataDir);
  if (!existsSync(folder)) return [];
  const names = readdirSync(folder).filter((name) => /^\w.*\.json$/.test(name));
  return names.sort().map((name) => readEntry(join(folder, name)));
}

/** The entries that hold in a folder, the nearest first. Of two with one name, only the nearer holds. */
export function credentialsFor(all: readonly Credential[], workspace: string): Credential[] {
  return all
    .filter(({ project }) => project === undefined || join(workspace, '/').startsWith(join(project, '/')))
    .sort((a, b) => (b.project?.length ?? 0) - (a.project?.length ?? 0))
    .filter(({ name }, index, near) => near.findIndex((other) => other.name === name) === index);
}

export function targetsOf({ hosts }: Pick<Credential, 'hosts'>): Target[] {
  return hosts.map((host) => ({ port: 443, ...parseAuthority(host)! }));
}

export function isBound(credential: Credential, target: Target): boolean {
  return targetsOf(credential).some((bound) => covers(bound, target));
}

/** The same in every session, so that a file which a command wrote it into goes on working. */
export function placeholderOf({ name }: Credential): string {
  return `hames-vault-${name}-placeholder`;
}
