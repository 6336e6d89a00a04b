import manifest from '../../package.json' with { type: 'json' };

export const VERSION: string = manifest.version;

/** The version of the stored log: its tables, its events and its hash chain. */
export const FORMAT = 1;
