import { execFileSync } from 'node:child_process';
import { X509Certificate } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { has } from '../../../test/programs.ts';
import { scratch } from '../../../test/support.ts';
import { Authority } from './certificates.ts';
import { customRoots } from './trust.ts';

test.runIf(has('openssl'))("a certificate passes OpenSSL's strict checks, for its own names only", () => {
  const authority = new Authority();
  const { cert } = authority.issue(['a.test', '127.0.0.1', '::1']);
  const root = join(scratch(), 'root.pem');
  writeFileSync(root, authority.certificate);
  const args = ['verify', '-x509_strict', '-purpose', 'sslserver', '-CAfile', root];
  expect(execFileSync('openssl', args, { input: cert, encoding: 'utf8' })).toContain('OK');
  expect(new X509Certificate(cert).subjectAltName).toBe('DNS:a.test, IP Address:127.0.0.1, IP Address:0:0:0:0:0:0:0:1');
});

test("of the user's certificate file, only certificates are passed on", () => {
  const { cert, key } = new Authority().issue(['a.test']);
  const path = join(scratch(), 'both.pem');
  writeFileSync(path, `\uFEFF${key}${cert}`);
  expect(customRoots({ GIT_SSL_CAINFO: path, SSL_CERT_FILE: `${path}.missing` })).toEqual([cert.trim()]);
});
