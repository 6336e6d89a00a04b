import type { JsonObject } from '../../protocol/messages.ts';
import type { FolderOptions, Setting, SettingsReport, Trusted } from './report.ts';

export type { FolderOptions, Setting, SettingsReport, Trusted };

/** Trusts what a workspace's own settings hold now, and returns that. Any later change to it needs trust again. */
export async function trustFolder(options: FolderOptions): Promise<Trusted> {
  return (await import('./report.ts')).trustFolder(options);
}

export async function revokeTrust(options: FolderOptions): Promise<void> {
  (await import('./report.ts')).revokeTrust(options);
}

/** Each value in a workspace's settings files, where it came from, and whether it applies. */
export async function describeSettings(options: FolderOptions): Promise<SettingsReport> {
  return (await import('./report.ts')).describeSettings(options);
}

/** The JSON Schema of hames's settings files. */
export async function settingsSchema(): Promise<JsonObject> {
  return structuredClone((await import('./schema.ts')).SCHEMA);
}
