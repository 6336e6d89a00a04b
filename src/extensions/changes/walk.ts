import type { SessionContext } from '../../harness/extension.ts';
import type { RawPath } from './disk.ts';

/** What the scan offers to other extensions of the session. Without `changes`, it stays empty. */
export interface Walk {
  /** Folders that are or hold a git repository, as absolute paths. It is another array only when it differs. */
  repositories: readonly RawPath[];
  /** Resolves once this turn's baseline is taken. */
  begin?(): Promise<void>;
  /** Resolves once the scans cover every call so far. */
  settle?(): Promise<void>;
  /** Scans outside a turn, and logs nothing. */
  refresh?(): Promise<void>;
  /** Set by whoever wants to hear when `repositories` has changed. */
  onRepositories?(): void;
}

const walks = new WeakMap<SessionContext, Walk>();

export function walkOf(session: SessionContext): Walk {
  if (!walks.has(session)) walks.set(session, { repositories: [] });
  return walks.get(session)!;
}
