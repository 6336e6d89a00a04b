import { generateKeyPairSync } from 'node:crypto';
import { expect, test } from 'vitest';
import { isEnvFile } from './names.ts';
import { secretsIn } from './values.ts';

const KEY = 'Zq8vN2xLp0Rt7YbK4mWc9HdJ';

test.each([
  [`API_KEY=${KEY}`, [KEY]],
  [`export apiKey = "${KEY}" # note\r\nPORT=3000\r\n`, [KEY]],
  [`# OLD_TOKEN='${KEY}'`, [KEY]],
  [`TOKEN=${KEY}\nTOKEN=${KEY}2`, [`${KEY}2`, KEY]],
  [`ANYTHING=sk-${KEY}`, [`sk-${KEY}`]],
  [`AWS_SECRET_ACCESS_KEY=/${KEY}/x+Y`, [`/${KEY}/x+Y`]],
  [`AWS_SECRET_ACCESS_KEY=x7/${KEY}/Y`, [`x7/${KEY}/Y`]],
  [`HEADER="Bearer ${KEY}"`, [KEY]],
  ['SESSION_SECRET=0123456789abcdef0123456789abcdef', ['0123456789abcdef0123456789abcdef']],
  ['APP_KEY=3f2b8c1e-9a4d-4e7f-b6a5-0c1d2e3f4a5b', ['3f2b8c1e-9a4d-4e7f-b6a5-0c1d2e3f4a5b']],
  [`JWT_SECRET=${KEY}.x9Q.abc`, [`${KEY}.x9Q.abc`]],
  ['DB_PASSWORD=hunter2!x', ['hunter2!x']],
  ['DB_PASSWORD=super-secret-value-8391', ['super-secret-value-8391']],
  ['DB_PASSWORD=Winter#2031', ['Winter#2031']],
  ['PASSPHRASE="correct horse battery staple"', ['correct horse battery staple']],
  ['DATABASE_URL=postgres://app:r3d%40Fox99@db.internal:5432/app', ['r3d%40Fox99', 'r3d@Fox99']],
  [`REDIS_URL=redis://:${KEY}@cache:6379`, [KEY]],
  [`REPO=https://${KEY}@git.example.com/a.git`, [KEY]],
  [`FEED=https://example.com/v1?user=ann&api_key=${KEY}&page=2`, [KEY]],
  [`FEED=https://example.com/v1?api_key=${KEY}`, [KEY]],
  [`ALERT_WEBHOOK=https://chat.example.com/hooks/${KEY}`, [KEY]],
  [`DB="Server=db;User Id=sa;Password=${KEY};"`, [KEY]],
  [`CONFIG={"user":"ann","token":"${KEY}"}`, [KEY]],
])('finds the secret in %j', (text, secrets) => expect(secretsIn(text)).toEqual(secrets));

test('numbers, switches, hosts, paths, words and stand-ins are no secrets, whatever they are called', () => {
  const values =
    `3000 true 86400000 postgres development Production localhost db.example.com 10.20.30.40:5432 redis-01.eu1.example.io
    /run/secrets/db ./keys/id_ed25519 ~/.ssh/id_rsa certs/server2.key /home/u1/k8s/v2/a1 C:\\keys\\a1b2 changeme your-api-key-here
    xxxxxxxxxxxxxxxxxxxx sk-your-key-here password123 my_app_user dev-secret-change-me \${OTHER_VALUE_1} <token-goes-here>
    https://auth.example.com/oauth2/token postgres://postgres:postgres@localhost:5432/app`.split(/\s+/);
  for (const name of ['DB_PASSWORD', 'API_KEY', 'AUTH_TOKEN', 'OTHER'])
    expect(values.flatMap((value) => secretsIn(`${name}=${value}`))).toEqual([]);
  const settings = `AUTH_PROVIDER=google-oauth2\nSESSION_COOKIE_NAME=connect.sid\nPRIMARY_KEY=customer_account_id\nAUTH_USER=ann@example.com
    AUTH_REGION=us-east-1\nMODEL=gpt-4o-2024-08-06\nGIT_SHA=${'0a1b'.repeat(10)}\nNEXT_PUBLIC_MAP_KEY=${KEY}`;
  expect(secretsIn(settings)).toEqual([]);
});

test('a PEM key gives its lines, however it is written', () => {
  const pem = generateKeyPairSync('rsa', { modulusLength: 1024 })
    .privateKey.export({ type: 'pkcs8', format: 'pem' })
    .toString();
  const lines = pem.split('\n').filter((line) => line.length === 64);
  for (const value of [`"${pem}"`, JSON.stringify(pem), `'${JSON.stringify({ type: 'account', private_key: pem })}'`]) {
    const secrets = secretsIn(`SIGNER=${value}\nPORT=1`);
    expect(secrets).toEqual(expect.arrayContaining(lines));
    expect(secrets.join()).not.toMatch(/BEGIN|account/);
  }
});

test('examples are not .env files', () => {
  const real = ['.env', '.ENV', '.env.local', '.env.production', '.env.staging.local', '.env.bak'];
  const shared = ['.env.example', '.env.local.sample', '.env.template', '.env.dist', '.env.d.ts', '.envrc', 'env'];
  expect([...real, ...shared].filter(isEnvFile)).toEqual(real);
});
