import type { Rule } from '../../protocol/settings.ts';
import { allows, allowsExactly } from '../permissions/command-rules.ts';
import { isHarmless } from '../permissions/harmless.ts';
import { forWholeTool, isCommandRule, parsed } from '../permissions/rules.ts';
import { parseScript, type Part } from '../permissions/script.ts';

/** What usually comes before a push, and sends nothing. */
const LOCAL_GIT = /^(?:add|commit|status|diff|log|show|branch|checkout|switch|tag|remote|fetch|pull|rev-parse)$/;

function isLocalGit(words: Part['words']): boolean {
  let at = 1;
  while (/^-[cC]$/.test(words[at]?.text ?? '')) at += 2;
  return words[0]?.text === 'git' && LOCAL_GIT.test(words[at]?.text ?? '');
}

/** Whoever approves one of these knows that it sends something. `npm test` may too, but its name does not say so. */
function plainlySends({ words }: Part): boolean {
  const [program, ...rest] = words.map(({ text }) => text);
  return (
    /^(?:curl|wget|gh|glab)$/.test(program ?? '') || rest.some((word) => /^(?:push|publish|upload)$/.test(word ?? ''))
  );
}

function maySend({ words, transparent }: Part): boolean {
  return !transparent && !isHarmless(words) && !isLocalGit(words);
}

/**
 * Whether allow rules, or the user's approval of the whole, cover every part of a command that could make a write. If
 * no part could, the write is a job's, and they say nothing of it.
 */
export function isAllowedCommand(command: string, allow: readonly Rule[] | 'approved'): boolean {
  const { parts, unknown, opaque } = parseScript(command);
  const senders = parts.filter(maySend);
  if (senders.length === 0 && unknown === undefined) return false;
  if (allow === 'approved') return unknown === undefined && !opaque && senders.every(plainlySends);
  const patterns = parsed(allow).flatMap((rule) => (isCommandRule(rule) ? [rule.pattern!] : []));
  if (forWholeTool(allow, 'bash', false) || patterns.some((pattern) => allowsExactly(pattern, command))) return true;
  return unknown === undefined && !opaque && senders.every((part) => patterns.some((pattern) => allows(pattern, part)));
}
