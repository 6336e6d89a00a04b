// Nothing here connects or looks a name up: the resolver is injected, and only the verdict is read.
import { expect, test } from 'vitest';
import { parseGrant } from '../grants.ts';
import { addressesOf } from './addresses.ts';
import { Refusal } from './gate.ts';

const check = (found: string[], grants: string[] = [], host = 'site.test') =>
  addressesOf({ host, port: 443 }, [host, ...grants].map(parseGrant), async () => found);

test.for([
  '127.0.0.1',
  '127.9.9.9',
  '0.0.0.0',
  '10.1.2.3',
  '172.31.0.1',
  '192.168.1.1',
  '100.64.0.1',
  '169.254.1.1',
  '198.18.0.1',
  '224.0.0.1',
  '255.255.255.255',
  '::',
  '::1',
  'fd12::1',
  'fe80::1',
  '::ffff:10.0.0.1',
  '64:ff9b::a00:1',
  '2002:c0a8:101::1',
])('a granted name that resolves to %s is refused', async (address) => {
  await expect(check([address])).rejects.toThrow(Refusal);
  await expect(check([address], ['*'])).rejects.toThrow(Refusal);
});

test('the refusal names the grant that lifts it', async () => {
  await expect(check(['10.1.2.3'])).rejects.toThrow('--allow-net 10.1.2.3:443');
  await expect(check(['10.1.2.3'], ['10.1.2.3:80'])).rejects.toThrow(Refusal);
  expect(await check(['10.1.2.3'], ['10.1.2.3:443'])).toEqual(['10.1.2.3']);
  expect(await check(['::1', '127.0.0.1'], ['localhost'])).toEqual(['::1', '127.0.0.1']);
});

test('of several addresses only the public ones are kept', async () => {
  expect(await check(['10.0.0.1', '11.0.0.1', 'fd00::1', '2a00::1'])).toEqual(['11.0.0.1', '2a00::1']);
});

test('a wildcard does not grant a private address that is given as the host', async () => {
  const target = { host: '192.168.1.1', port: 80 };
  await expect(addressesOf(target, [parseGrant('*')], async () => [])).rejects.toThrow(Refusal);
});

test('localhost is loopback, whatever the resolver would say', async () => {
  expect(await check(['10.0.0.1'], [], 'localhost')).toEqual(['127.0.0.1', '::1']);
});
