const [MB, GB, DAY] = [2 ** 20, 2 ** 30, 86_400_000];

/** What checkpoints take on, and keep. */
export const LIMITS = {
  /** A larger file is left out, unless it is git's. */
  fileBytes: (100 * MB) as number,
  /** A workspace with more in its other files cannot be undone. */
  workspaceBytes: (2 * GB) as number,
  /** With more in its `.git` folders, those are left out. */
  gitBytes: GB as number,
  /** Past this, a workspace's oldest checkpoints go. */
  storeBytes: (5 * GB) as number,
  /** Past this, the stores of the workspaces that were used longest ago go. */
  allStoresBytes: (10 * GB) as number,
  /** A longer patch is refused, since it is built in memory. */
  patchBytes: (200 * MB) as number,
  keptMs: (30 * DAY) as number,
};
