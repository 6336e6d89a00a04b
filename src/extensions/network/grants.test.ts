import { expect, test } from 'vitest';
import { covers, formatGrant, parseAuthority, parseForward, parseGrant, type Target } from './grants.ts';

test.for([
  [' Example.COM. ', 'example.com'],
  ['example.com.:0443', 'example.com:443'],
  ['bücher.example', 'xn--bcher-kva.example'],
  ['*.Example.com:443', '*.example.com:443'],
  ['*', '*'],
  ['0x7f.1', '127.0.0.1'],
  ['2130706433:80', '127.0.0.1:80'],
  ['0177.0.0.1', '127.0.0.1'],
  ['0:0:0:0:0:0:0:1', '[::1]'],
  ['[::FFFF:127.0.0.1]:8080', '127.0.0.1:8080'],
])('%s is normalised to %s', ([text, expected]) => {
  expect(formatGrant(parseGrant(text!))).toBe(expected);
});

test.for([
  '',
  'a b',
  'a,b',
  'a:0',
  'a:65536',
  'a:http',
  'a.*.com',
  '*a.com',
  '*.1',
  'u@a.com',
  'a.com/x',
  '10.0.0.0/8',
  'fe80::1%lo',
  'a..b',
])('"%s" is refused with the right form', (text) => expect(() => parseGrant(text)).toThrow('Write HOST or HOST:PORT'));

test('a URL is refused with the host that it means', () => {
  expect(() => parseGrant('https://example.com:8443/a')).toThrow('Write example.com:8443.');
});

test.for([
  ['example.com', 'EXAMPLE.com.:22', true],
  ['example.com', 'a.example.com:443', false],
  ['example.com:443', 'example.com:80', false],
  ['*.example.com', 'a.b.example.com:443', true],
  ['*.example.com', 'example.com:443', false],
  ['*.example.com', 'badexample.com:443', false],
  ['localhost:3000', '127.1:3000', true],
  ['127.0.0.1', '[::1]:3000', true],
  ['127.0.0.1', '127.0.0.2:3000', false],
  ['*', 'example.com:443', true],
  ['*', 'localhost:3000', false],
  ['*', 'app.localhost:3000', false],
  ['*', '127.0.0.2:3000', false],
] as const)('whether %s covers %s is %s', ([grant, target, expected]) => {
  expect(covers(parseGrant(grant), parseAuthority(target) as Target)).toBe(expected);
});

test('a forward is a port, or two', () => {
  expect(parseForward('3000')).toEqual({ hostPort: 3000, port: 3000 });
  expect(parseForward(' 8080:3000 ')).toEqual({ hostPort: 8080, port: 3000 });
  for (const text of ['', '0', '70000', 'a', '0.0.0.0:80:80', '80:'])
    expect(() => parseForward(text)).toThrow('Write PORT or HOST_PORT:PORT');
});
