import { afterAll, beforeAll, describe, test } from 'vitest';
import { hasSshd, type Sshd, startSshd } from '../../../test/sshd.ts';
import { sandboxSuite } from '../../testing/sandbox-suite.ts';
import { quote } from '../run.ts';
import type { SandboxFactory } from '../sandbox.ts';
import { remoteSandbox } from './index.ts';

let sshd: Sshd;
beforeAll(async () => void (hasSshd && (sshd = await startSshd())));
afterAll(() => sshd?.close());

/** The suite's user has the trial's variables, so the account at the far side gets them. */
const overSsh: SandboxFactory = (options) => {
  const words = Object.entries(options.env).map(([name, value]) => quote(`${name}=${String(value)}`));
  return remoteSandbox({ shell: `${sshd.ssh()} ${quote(`exec env ${words.join(' ')} sh`)}` })(options);
};

describe.concurrent('conformance through sh', () => {
  for (const check of sandboxSuite(remoteSandbox({ shell: 'sh' }))) test(check.name, check.run);
});

describe.runIf(hasSshd).concurrent('conformance through sshd', () => {
  for (const check of sandboxSuite(overSsh)) test(check.name, check.run);
});
