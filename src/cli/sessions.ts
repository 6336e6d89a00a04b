import { formatTime } from '../protocol/text.ts';
import { defaultStore, type SessionInfo } from '../runtime/index.ts';
import { oneLine } from './describe.ts';
import { here } from './pick.ts';
import { jsonLine, print, safe, say } from './terminal.ts';

export interface SessionsFlags {
  all?: boolean;
  limit?: number;
  json?: boolean;
}

function row({ id, updated, status, title, workspace }: SessionInfo, all: boolean | undefined): string {
  const place = all && workspace !== null ? `  (${oneLine(workspace)})` : '';
  return `${safe(`${id}  ${formatTime(updated)}  ${status.padEnd(11)}  ${oneLine(title, 60)}${place}`)}\n`;
}

/** `hames sessions`. */
export async function sessions({ all, limit, json }: SessionsFlags): Promise<number> {
  const store = defaultStore();
  try {
    const found = await store.list({
      workspace: all ? undefined : here(),
      limit: limit === Infinity ? undefined : limit,
    });
    if (found.length === 0)
      say(all ? 'There is no session yet.' : 'This folder has no session. --all lists those of every folder.');
    await print(found.map((info) => (json ? jsonLine(info) : row(info, all))).join(''));
    return 0;
  } finally {
    await store.close();
  }
}
