import { resolve } from 'node:path';
import type { Environment } from './environment.ts';
import type { Mount } from './mounts.ts';
import { route } from './paths.ts';
import type { Plan } from './plan.ts';

/** These name things of the host that are not inside, or settings that were copied to their usual place. */
const HOST_ONLY =
  /^(?:DISPLAY|WAYLAND_DISPLAY|DOCKER_HOST|XDG_RUNTIME_DIR|XDG_CONFIG_HOME|GIT_CONFIG_GLOBAL|PIP_CONFIG_FILE|npm_config_userconfig)$/i;
/** Without these, programs use the private home or /tmp. They stay where they name a place that commands can write. */
const PLACES_TO_WRITE =
  /^(?:XDG_(?:CACHE|DATA|STATE)_HOME|CARGO_(?:HOME|TARGET_DIR)|GO(?:PATH|CACHE|MODCACHE)|npm_config_cache|(?:PIP|UV)_CACHE_DIR|GRADLE_USER_HOME)$/i;

/** A host that is out of reach stays so, and these programs would otherwise try for a minute before they say it. */
const NO_RETRIES: Environment = { npm_config_fetch_retries: '0', PIP_RETRIES: '0', CARGO_NET_RETRY: '0' };

/** The variables that make sense under a plan. `writable` are the kinds of mount that commands can write in place. */
export function confined(env: Environment, { mounts, home }: Plan, writable: readonly Mount['kind'][]): Environment {
  const result: Environment = { ...NO_RETRIES };
  for (const [name, value] of Object.entries(env)) {
    if (HOST_ONLY.test(name)) continue;
    const kind = PLACES_TO_WRITE.test(name) ? mounts.at(resolve('/', value))?.kind : 'write';
    if (kind && writable.includes(kind)) result[name] = /^(?:TMPDIR|TMP|TEMP)$/.test(name) ? '/tmp' : value;
  }
  // The user's own spelling stays, where it leads to the same place.
  if (!result.HOME || route(result.HOME)?.real !== home) result.HOME = home;
  return result;
}
