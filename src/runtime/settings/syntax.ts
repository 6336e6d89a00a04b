import { matcherOf, namesIn } from '../../extensions/command-hooks/matcher.ts';
import { parseForward, parseGrant } from '../../extensions/network/grants.ts';
import { parseRule, slipFor } from '../../extensions/permissions/rule.ts';

/** Loosest first. */
export const MODES: readonly string[] = ['bypassPermissions', 'acceptEdits', 'auto', 'dontAsk', 'ask', 'plan'];

/** Throws an error that gives the right form, if the text under a key has a syntax of its own and breaks it. */
export function checkText(key: string, text: string): void {
  if (/^permissions\.(?:ask|deny)$|\.(?:if|matcher)$/.test(key) && /[\u00a0\u200b]/.test(text))
    throw new Error(`${key} holds a no-break or zero-width space, so it would match nothing. Type it again.`);
  for (const name of (key === 'hooks.PreToolUse.matcher' && namesIn(text)) || []) {
    const meant = slipFor(name);
    if (meant) throw new Error(`${key} names no known tool. Did you mean ${meant}? For your own, write ^NAME$.`);
  }
  if (key === 'permissions.allow') parseRule(text, 'allow');
  else if (key === 'permissions.ask' || key === 'permissions.deny') parseRule(text, 'deny');
  else if (key === 'network.allow') parseGrant(text);
  else if (key === 'network.forward') parseForward(text);
  else if (key.endsWith('.if')) parseRule(text, 'deny');
  else if (key.endsWith('.matcher')) matcherOf(text);
  else if (key.endsWith('.baseURL') && !/^https?:$/.test(URL.parse(text)?.protocol ?? ''))
    throw new Error(`${key} must be an address that starts with http:// or https://.`);
  else if (key === 'permissions.defaultMode' && text !== 'default' && !MODES.includes(text))
    throw new Error(`There is no mode ${JSON.stringify(text)}. Use one of ${MODES.join(', ')}.`);
}
