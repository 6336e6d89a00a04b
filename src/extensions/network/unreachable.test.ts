import { expect, test } from 'vitest';
import { parseGrant } from './grants.ts';
import { explainUnreachable } from './unreachable.ts';
import { MAY_BE_UNREACHABLE } from './index.ts';

const explain = (output: string, command = '', grants: string[] = []) =>
  MAY_BE_UNREACHABLE.test(output)
    ? explainUnreachable(output, command, { grants: grants.map(parseGrant), hasProxy: grants.length > 0 })
    : undefined;

const PIP = `WARNING: Retrying (Retry(total=4, connect=None, read=None, redirect=None, status=None)) after connection broken by 'NewConnectionError('<pip._vendor.urllib3.connection.HTTPSConnection object at 0x7f>: Failed to establish a new connection: [Errno -3] Temporary failure in name resolution')': /simple/six/`;

test.for([
  ['curl: (6) Could not resolve host: a.test\n[exit 6]', 'curl https://a.test', 'a.test'],
  ['curl: (6) Could not resolve host: a.test', 'curl https://a.test:8443/x', 'a.test:8443'],
  ['[exit 6]', 'curl -s "https://a.test/x"', 'a.test'],
  ["curl: (7) Failed to connect to 10.0.0.5 port 80 after 0 ms: Couldn't connect to server", '', '10.0.0.5:80'],
  ["fatal: unable to access 'https://git.test/a.git/': Could not resolve host: git.test", '', 'git.test'],
  ['ssh: Could not resolve hostname git.test: Temporary failure in name resolution', '', 'git.test:22'],
  ['wget: unable to resolve host address ‘a.test’', '', 'a.test'],
  ['npm error request to https://npm.test/x failed, reason: getaddrinfo EAI_AGAIN npm.test', '', 'npm.test'],
  ["  [6] Couldn't resolve host name (Could not resolve host: index.test)", '', 'index.test'],
  ['[cause]: Error: getaddrinfo ENOTFOUND a.test\n    at', '', 'a.test'],
  ['Error: connect ECONNREFUSED 127.0.0.1:5432\n', '', 'localhost:5432'],
  ['Error: connect ECONNREFUSED ::1:5432\n', '', 'localhost:5432'],
  ['Error: connect ENETUNREACH 2001:db8::1:443 - Local (:::0)', '', '[2001:db8::1]:443'],
  ['dial tcp: lookup go.test on 127.0.0.53:53: read udp', '', 'go.test'],
  [`Looking in indexes: https://pip.test/simple\n${PIP}`, '', 'pip.test'],
  [PIP, '', 'pypi.org --allow-net files.pythonhosted.org'],
  [
    `ConnectionError: HTTPSConnectionPool(host='a.test', port=443): Max retries exceeded with url: / (Caused by NameResolutionError("Failed to resolve 'a.test'"))`,
    '',
    'a.test',
  ],
  ['URLError: <urlopen error [Errno -2] Name or service not known>', `python3 -c "urlopen('http://a.test')"`, 'a.test'],
  ['socket.gaierror: [Errno -3] Temporary failure in name resolution', 'python3 get.py', 'HOST[:PORT]'],
  ['connection to server at "localhost" (::1), port 5432 failed: Connection refused', '', 'localhost:5432'],
])('%s', ([output, command, grant]) => {
  const { line, warning } = explain(output!, command)!;
  for (const text of [line, warning]) expect(text).toContain(`--allow-net ${grant}.`);
});

test('ordinary output is left alone', () => {
  for (const output of ['Could not resolve "./a.ts"', 'failed to connect the dots', 'ls: no such file\n[exit 6]'])
    expect(explain(output, 'ls')).toBeUndefined();
});

test('a granted host that was tried directly is not asked for again', () => {
  expect(explain('getaddrinfo EAI_AGAIN a.test', '', ['a.test'])!.line).toContain(
    'Only programs that use $HTTPS_PROXY',
  );
});
