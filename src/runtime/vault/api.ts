import type { NewVaultEntry, VaultEntry, VaultOptions } from './entries.ts';

export type { NewVaultEntry, VaultEntry, VaultOptions };

/**
 * Binds a secret to hosts, in place of any entry of that name and project. Sessions that start later use it.
 *
 * @example await addToVault({ name: 'GH_TOKEN', hosts: ['github.com', 'api.github.com'], secret });
 */
export async function addToVault(entry: NewVaultEntry, options: VaultOptions = {}): Promise<VaultEntry> {
  return (await import('./entries.ts')).add(entry, options);
}

/** Every entry, without its secret. */
export async function listVault(options: VaultOptions = {}): Promise<VaultEntry[]> {
  return (await import('./entries.ts')).list(options);
}

export async function removeFromVault(
  entry: Pick<VaultEntry, 'name' | 'project'>,
  options: VaultOptions = {},
): Promise<void> {
  return (await import('./entries.ts')).remove(entry, options);
}
