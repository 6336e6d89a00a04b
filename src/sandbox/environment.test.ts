import { expect, test } from 'vitest';
import { commandEnvironment } from './environment.ts';
import { withoutCredentials } from './settings.ts';

const passes = (name: string, value: string, secrets: string[] = []) =>
  commandEnvironment({ [name]: value }, secrets)[name] === value;

test.each(
  `ANTHROPIC_API_KEY OPENAIKEY AWS_SECRET_ACCESS_KEY AWS_ACCESS_KEY_ID GH_TOKEN GH_TOKENS NGROK_AUTHTOKEN PGPASSWORD
  MYSQL_PWD SSHPASS DB_PASS BW_SESSION SENTRY_DSN npm_config__auth npm_config_//host/:_authToken apiKey clientSecret
  API_KEY2 GOOGLE_APPLICATION_CREDENTIALS SSH_AUTH_SOCK GPG_AGENT_INFO DBUS_SESSION_BUS_ADDRESS GIT_ASKPASS`.split(
    /\s+/,
  ),
)('%s is dropped for its name', (name) => {
  expect(passes(name, 'hunter2')).toBe(false);
});

test.each([
  `sk-ant-${'a'.repeat(30)}`,
  `--with ghp_${'a'.repeat(36)}`,
  `AKIA${'A'.repeat(16)}`,
  `eyJ${'a'.repeat(20)}.eyJ${'a'.repeat(20)}.x`,
  '-----BEGIN OPENSSH PRIVATE KEY-----\nabc',
  'postgres://me:pw@db/x',
  'postgres://me:p/w@db/x',
  'redis://:pw@db',
  'https://abcdef@example.com/x.git',
  'https://example.com/?access_token=abc',
  'Server=db;Password=abc;',
  '{"apiKey": "abc"}',
  'Authorization: Basic abc',
  'aB3'.repeat(12),
])('the value %j is dropped under any name', (value) => {
  expect(passes('SETTING', value)).toBe(false);
});

test.each([
  ['GIT_AUTHOR_NAME', 'Ada'],
  ['TOKENIZERS_PARALLELISM', 'no'],
  ['MAX_TOKENS', '4096'],
  ['USE_AUTH', 'false'],
  ['KEYBOARD', 'de'],
  ['VALKEY_URL', 'redis://localhost:6379/0'],
  ['GOPRIVATE', 'example.com/*'],
  ['REMOTE', 'ssh://git@example.com/x.git'],
  ['REGISTRY', 'http://localhost:4873/@scope'],
  ['COMMIT', '0123456789abcdef0123456789abcdef01234567'],
  ['VIRTUAL_ENV', '/home/ada/task-management-application/.venv'],
  ['NODE_OPTIONS', '--max-old-space-size=4096'],
])('%s=%s stays', (name, value) => {
  expect(passes(name, value)).toBe(true);
});

test('a given secret is dropped wherever it stands, while a placeholder key costs nothing else', () => {
  expect(passes('NOTE', 'is open-sesame here', ['open-sesame'])).toBe(false);
  expect(passes('NOTE', 'x', ['x'])).toBe(false);
  expect(passes('TERM_PROGRAM', 'xterm', ['x', ''])).toBe(true);
  expect(passes('PATH', '/lm-studio/bin:/bin', ['lm-studio'])).toBe(true);
});

test("git's numbered settings have no gap where a credential was", () => {
  const pairs = [
    ['http.extraHeader', 'X-Private: abc'],
    ['user.name', 'Ada'],
    ['url.https://me:pw@example.com/.insteadOf', 'https://example.com/'],
  ];
  const env: Record<string, string> = { GIT_CONFIG_COUNT: '3' };
  pairs.forEach(([key, value], n) =>
    Object.assign(env, { [`GIT_CONFIG_KEY_${n}`]: key, [`GIT_CONFIG_VALUE_${n}`]: value }),
  );
  const result = Object.entries(commandEnvironment(env, [])).filter(([name]) => name.startsWith('GIT_CONFIG'));
  expect(Object.fromEntries(result)).toEqual({
    GIT_CONFIG_COUNT: '1',
    GIT_CONFIG_KEY_0: 'user.name',
    GIT_CONFIG_VALUE_0: 'Ada',
  });
});

test.each(['\n', '\r\n'])('a settings file with lines ending in %j loses its credentials and nothing else', (end) => {
  const lines = [
    '\uFEFF_auth=abc',
    '@auth:registry=https://me:pw@example.com/@auth/',
    '//example.com/:_authToken=abc',
    '//example.com/:_password = "abc="',
    '; //example.com/:_authToken=old',
    'save-exact=true',
    '',
  ];
  const kept = ['@auth:registry=https://example.com/@auth/', 'save-exact=true', ''];
  expect(withoutCredentials(lines.join(end), [])).toBe(kept.join(end));
});
