import type { SandboxPolicy } from '../../sandbox/policy.ts';
import { LOCAL_NAMES } from './grants.ts';
import { BUNDLE_VARIABLES, NO_PROXY_VARIABLES, PROXY_VARIABLES } from './variables.ts';
import { type Credential, placeholderOf } from './vault.ts';

interface Setup {
  credentials: readonly Credential[];
  /** The certificate of the session's authority. */
  authority: string | undefined;
  /** Some granted port of the host's loopback has no listener inside, so the proxy must tell whose a local port is. */
  proxiesLoopback: boolean;
}

function each(names: readonly string[], value: string): Record<string, string> {
  return Object.fromEntries(names.map((name) => [name, value]));
}

/** The variables, files and git settings that lead the usual tools to the proxy, and make them trust it. */
export async function commandSetup(
  userEnv: NodeJS.ProcessEnv,
  { credentials, authority, proxiesLoopback }: Setup,
): Promise<SandboxPolicy> {
  const env = {
    ...Object.fromEntries(credentials.map((credential) => [credential.name, placeholderOf(credential)])),
    ...each(PROXY_VARIABLES, '$HAMES_PROXY'),
    ...each(NO_PROXY_VARIABLES, [...(proxiesLoopback ? [] : LOCAL_NAMES), '0.0.0.0'].join()),
    NODE_USE_ENV_PROXY: '1',
  };
  const git = [['http.proxy', '$HAMES_PROXY']] as const;
  // The user's own certificate files may lie where commands cannot look.
  if (!authority && !userEnv.NODE_EXTRA_CA_CERTS && !BUNDLE_VARIABLES.some((name) => userEnv[name]))
    return { env, git };

  const { customRoots, roots } = await import('./trust.ts');
  const bundle = (certificates: string[]): string => `${[authority ?? [], certificates].flat().join('\n')}\n`;
  return {
    git,
    files: { 'network/roots.pem': bundle(roots(userEnv)), 'network/extra.pem': bundle(customRoots(userEnv)) },
    env: {
      ...env,
      ...each(BUNDLE_VARIABLES, '$HAMES_FILES/network/roots.pem'),
      NODE_EXTRA_CA_CERTS: '$HAMES_FILES/network/extra.pem',
    },
  };
}
