import { expect, test } from 'vitest';
import { explainFailure, notLinux } from './bubblewrap-errors.ts';

test.each([
  [
    'bwrap: setting up uid map: Permission denied',
    { '/proc/sys/kernel/apparmor_restrict_unprivileged_userns': '1' },
    /AppArmor.*\n.*"\/usr\/bin\/bwrap" flags=\(unconfined\) \{ userns, \}.*apparmor_parser -r/,
  ],
  [
    'bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted',
    { '/proc/sys/kernel/apparmor_restrict_unprivileged_userns': '1' },
    /AppArmor/,
  ],
  ['bwrap: No permissions to create new namespace', { '/.dockerenv': '' }, /container.*\n.*seccomp=unconfined/],
  [
    'bwrap: No permissions to create new namespace',
    { '/proc/sys/kernel/unprivileged_userns_clone': '0' },
    /sysctl -w kernel.unprivileged_userns_clone=1/,
  ],
  [
    'bwrap: Creating new namespace failed: nesting depth or /proc/sys/user/max_*_namespaces exceeded (ENOSPC)',
    { '/proc/sys/user/max_mnt_namespaces': '0', '/.dockerenv': '' },
    /sysctl -w user.max_mnt_namespaces=/,
  ],
  ['bwrap: Creating new namespace failed: Operation not permitted', {}, /outside any other sandbox/],
  ['bwrap: Unknown option --as-pid-1', {}, /too old/],
  ["bwrap: Can't find source path /x", { '/.dockerenv': '' }, /nothing ran: bwrap: Can't find source path/],
])('%s is explained, given %j', (stderr, files: Record<string, string | undefined>, fix) => {
  const { code, message } = explainFailure('/usr/bin/bwrap', stderr, (path) => files[path]);
  expect(code).toBe('sandbox_unavailable');
  expect(message).toMatch(fix);
  expect(message).toContain(stderr);
  expect(message).toContain('--sandbox none');
});

test('another system is told what it can do', () => {
  expect(notLinux('darwin').message).toMatch(/needs Linux.*darwin.*--sandbox none/s);
});
