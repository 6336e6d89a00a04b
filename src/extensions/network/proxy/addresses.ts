import { lookup } from 'node:dns/promises';
import { createResolvedAddressGuard } from '@anthropic-ai/sandbox-runtime/dist/sandbox/resolved-address-guard.js';
import { canonicalHost, covers, formatGrant, type Grant, isAddress, isLoopback, type Target } from '../grants.ts';
import { Refusal } from './gate.ts';

export type Resolver = (name: string) => Promise<string[]>;

export const systemResolver: Resolver = async (name: string): Promise<string[]> =>
  (await lookup(name, { all: true })).map(({ address }) => address);

// The guard itself knows loopback, link-local, multicast and metadata addresses, this machine's own, and IPv4 in IPv6.
const guard = createResolvedAddressGuard({
  deniedResolvedAddresses: [
    // Private.
    ['10.0.0.0/8', '100.64.0.0/10', '172.16.0.0/12', '192.168.0.0/16', 'fc00::/7', 'fec0::/10', '64:ff9b:1::/48'],
    // Reserved.
    ['192.0.0.0/24', '198.18.0.0/15', '240.0.0.0/4', '100::/64', '2001::/23'],
    // For examples, which some networks use as private ones.
    ['192.0.2.0/24', '198.51.100.0/24', '203.0.113.0/24', '2001:db8::/32', '3fff::/20'],
  ].flat(),
});

/** Resolves an admitted target once, and gives the addresses that may be dialled. It never connects. */
export async function addressesOf(target: Target, grants: readonly Grant[], resolve: Resolver): Promise<string[]> {
  const { host, port } = target;
  if (isLoopback(host)) return isAddress(host) ? [host] : ['127.0.0.1', '::1'];
  const found = (isAddress(host) ? [host] : await resolve(host)).flatMap((address) => canonicalHost(address) ?? []);
  if (found.length === 0) throw new Error('it has no address');
  const exact = grants.filter((grant) => !grant.host.startsWith('*'));
  const usable = found.filter(
    // The guard passes any address that is given as the name, so it is told none.
    (address) => guard.permits('', address, port) || exact.some((grant) => covers(grant, { host: address, port })),
  );
  if (usable.length > 0) return usable;
  const flag = `--allow-net ${formatGrant({ host: found[0]!, port })}`;
  throw new Refusal(`${host} leads to a private or special address. The user can grant that too, with ${flag}.`);
}
