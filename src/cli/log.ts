import type { SessionEvent } from '../protocol/events.ts';
import { textOf } from '../protocol/text.ts';
import { defaultStore } from '../runtime/index.ts';
import { describeCall, describeEvent, describeLimits } from './describe.ts';
import { pickSession } from './pick.ts';
import { formatTime } from './sessions.ts';
import { jsonLine, print, safe, say } from './terminal.ts';

/** An event in full, where the progress view gives a line or nothing. */
function transcript(event: SessionEvent): string | undefined {
  switch (event.type) {
    case 'session_start':
      return `session begins${event.workspace === null ? '' : ` in ${event.workspace}`}`;
    case 'input':
      return `user: ${event.text}`;
    case 'turn_start':
      return `turn begins, ${formatTime(event.time)}: ${event.model}, ${describeLimits(event.limits)}`;
    case 'note':
      return `hames to the model: ${event.text}`;
    case 'reply':
      return textOf(event.content).trim() && `model: ${textOf(event.content)}`;
    case 'model_error':
      return describeEvent(event) ?? event.reason;
    case 'tool_call':
      return `> ${describeCall(event)}`;
    case 'tool_result':
      return `< ${event.name}, ${event.status}\n${event.content.map((part) => (part.type === 'text' ? part.text : `[${part.mediaType}]`)).join('\n')}`;
    case 'turn_end':
      return `turn ends: ${event.stopReason}${event.reason ? `. ${event.reason}` : ''}`;
    default:
      return describeEvent(event)?.trim();
  }
}

/** Only an event's first line starts at the margin, so no recorded text can pass for an event. */
function entry(event: SessionEvent): string {
  const text = transcript(event);
  return text ? `${String(event.seq).padStart(5)}  ${safe(text.trimEnd()).replaceAll('\n', '\n         ')}\n` : '';
}

/** `hames log`. Exits with 1 if the log is damaged. */
export async function log(id: string | undefined, { json }: { json?: boolean }): Promise<number> {
  const store = defaultStore();
  try {
    let damaged = false;
    for await (const page of store.read((await pickSession(store, id)).id)) {
      damaged ||= page.some((event) => event.type === 'damage');
      if (!(await print(page.map(json ? jsonLine : entry).join('')))) break;
    }
    if (damaged) say('hames: This log is damaged; its "damage" entries say where.');
    return damaged ? 1 : 0;
  } finally {
    await store.close();
  }
}
