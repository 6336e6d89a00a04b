import type { CallBlock, JsonObject } from '../protocol/messages.ts';
import { isBlank } from '../protocol/text.ts';

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** The object that `text` spells, if it spells one. */
export function parseObject(text: string): JsonObject | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** Never repairs: arguments are a JSON object, or nothing at all, or malformed. */
export function parseArguments(text: string): Pick<CallBlock, 'input' | 'malformed'> {
  const input = isBlank(text) ? {} : parseObject(text);
  return input ? { input } : { input: {}, malformed: text };
}
