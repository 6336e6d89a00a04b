import { wrapCommandWithSandboxMacOS } from '@anthropic-ai/sandbox-runtime/dist/sandbox/macos-sandbox-utils.js';

/**
 * The library's profile: all is denied but the system services that programs need, connections to these ports of
 * localhost, and Unix sockets in these folders. It opens no file, as its two layers of paths cannot express a plan.
 */
export function baseProfile(ports: number[], socketFolders: string[]): string {
  const { PATH } = process.env;
  // It runs `which`, and commands can write some of the folders on the user's PATH.
  process.env.PATH = '/usr/bin:/bin';
  try {
    const line = wrapCommandWithSandboxMacOS({
      command: 'true',
      binShell: '/bin/sh',
      needsNetworkRestriction: true,
      allowLocalPorts: ports,
      allowUnixSockets: socketFolders,
      readConfig: { denyOnly: [], literalDenyOnly: ['/'] },
      // Here `allowByDefault` allows nothing. It leaves out the library's denials below this process's own folder.
      writeConfig: { allowOnly: [], denyWithinAllow: [], allowByDefault: true },
    });
    // It gives the profile only as one quoted word of a command line.
    const word = / \/usr\/bin\/sandbox-exec -p '(\(version 1\).*)' \/bin\/sh -c true$/s.exec(line)![1]!;
    return word.replaceAll(`'"'"'`, "'");
  } finally {
    if (PATH === undefined) delete process.env.PATH;
    else process.env.PATH = PATH;
  }
}
