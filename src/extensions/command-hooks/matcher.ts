/** Whether a hook's matcher covers a name. Throws for one that is no regular expression. */
export function matcherOf(text: string = ''): (name: string) => boolean {
  if (/^\s*\*?\s*$/.test(text)) return () => true;
  if (/^[\w\s|,-]+$/.test(text)) {
    const names = text.split(/[|,]/).map((name) => name.trim().toLowerCase());
    return (name) => names.includes(name.toLowerCase());
  }
  try {
    const pattern = new RegExp(text);
    return (name) => pattern.test(name);
  } catch (error) {
    const form = 'Write names, such as Edit|Write, or a regular expression, such as mcp__.*';
    throw new Error(`The matcher ${JSON.stringify(text)} does not parse. ${form}`, { cause: error });
  }
}
