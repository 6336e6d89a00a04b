/** The tools or other subjects that a matcher lists; undefined if it is a regular expression. */
export function namesIn(text: string): string[] | undefined {
  return /^[\w\s|,-]+$/.test(text) ? text.split(/[|,]/).map((name) => name.trim().toLowerCase()) : undefined;
}

/** Whether a hook's matcher covers a name. Throws for one that is no regular expression. */
export function matcherOf(text: string = ''): (name: string) => boolean {
  if (/^\s*\*?\s*$/.test(text)) return () => true;
  const names = namesIn(text);
  if (names) return (name) => names.includes(name.toLowerCase());
  try {
    const pattern = new RegExp(text);
    return (name) => pattern.test(name);
  } catch (error) {
    const form = 'Write names, such as Edit|Write, or a regular expression, such as mcp__.*';
    throw new Error(`The matcher ${JSON.stringify(text)} does not parse. ${form}`, { cause: error });
  }
}
