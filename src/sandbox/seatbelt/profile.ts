import type { Mount } from '../mounts.ts';
import type { Plan } from '../plan.ts';
import { baseProfile } from './base-profile.ts';

/** The sandbox's own folders, at their real paths. */
export interface Places {
  home: string;
  tmp: string;
  kept: string;
  control: string;
}

export interface Reach {
  /** hames's own programs, wherever they lie. */
  programs: readonly string[];
  /** The proxy's port, if there is one. */
  proxy: number | undefined;
  /** The ports of the host's loopback that the user granted. */
  ports: readonly number[];
}

/** What macOS has beside the plan's system folders. */
const SYSTEM = ['/System', '/Library', '/Applications', '/private/var/db', '/private/var/select'];
const LINKS = ['/var', '/tmp'];
/** No terminal is among them, as the user's own are in /dev too. */
const DEVICES = ['null', 'zero', 'random', 'urandom', 'stdin', 'stdout', 'stderr', 'dtracehelper', 'autofs_nowait'];
const KEYCHAIN = ['com.apple.SecurityServer', 'com.apple.securityd.xpc'];

const READ = 'file-read*';
/** A rule that names an operation beats any wildcard, and the base profile names these two. */
const WRITE = 'file-write* file-write-unlink file-write-create';

function filter(kind: 'subpath' | 'literal' | 'global-name', text: string): string {
  return `(${kind} "${text.replace(/["\\]/g, '\\$&')}")`;
}

const below = (path: string): string => filter('subpath', path);
const at = (path: string): string => filter('literal', path);
const rule = (verdict: 'allow' | 'deny', operations: string, ...filters: string[]): string =>
  `(${verdict} ${operations} ${filters.join(' ')})`;

/** As a mount point, such a folder can be written but not moved or removed. */
function writable(path: string): string[] {
  return [rule('allow', `${READ} ${WRITE}`, below(path)), rule('deny', 'file-write-unlink', at(path))];
}

function rulesFor(mount: Mount): string[] {
  const closed = rule('deny', `${READ} ${WRITE}`, below(mount.path));
  const listed = rule('allow', 'file-read-metadata', at(mount.path));
  switch (mount.kind) {
    case 'write':
      return writable(mount.path);
    case 'read':
      return [rule('allow', READ, below(mount.path)), rule('deny', WRITE, below(mount.path))];
    case 'link':
      return [rule('allow', READ, at(mount.path))];
    case 'private':
      return mount.store === 'tmp' ? [] : [closed];
    // Git must see that these exist.
    case 'hidden':
      return mount.isClosed ? [closed, listed] : [closed];
    case 'file':
      return [closed, listed];
  }
}

/** A plan in Seatbelt's language, where the last rule that matches wins. So inner mounts follow outer ones. */
export function profileFor({ mounts }: Plan, places: Places, { programs, proxy, ports }: Reach): string {
  const devices = [...DEVICES.map((name) => at(`/dev/${name}`)), below('/dev/fd')];
  return [
    baseProfile([...(proxy ? [proxy] : []), ...ports], [places.tmp, places.home]),
    ...ports.map((port) => rule('allow', 'network-bind network-inbound', `(local ip "localhost:${port}")`)),
    rule('deny', 'mach-lookup', ...KEYCHAIN.map((name) => filter('global-name', name))),
    rule('allow', READ, ...SYSTEM.map(below), ...LINKS.map(at), ...devices),
    rule('deny', READ, below('/System/Volumes/Data')),
    rule('allow', 'file-write-data', ...devices),
    // An old bash may keep here-documents in the system's temporary folder, whatever TMPDIR says.
    rule('allow', 'file-write-data', at('/private/var/tmp')),
    rule('allow', `${READ} ${WRITE}`, '(regex #"^/private/var/tmp/sh-thd[^/]*$")'),
    ...mounts.list().flatMap(rulesFor),
    ...writable(places.home),
    ...writable(places.tmp),
    rule('allow', READ, below(places.kept), below(places.control), ...programs.map(at)),
    rule('allow', 'file-write-data', `(require-all ${below(places.control)} (vnode-type FIFO))`),
    '',
  ].join('\n');
}
