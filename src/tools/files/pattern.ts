// Globs are matched here rather than by ripgrep, whose --glob lets in whatever it matches, ignored or not.
// Node's own matcher cannot be told to match hidden files.

export interface Pattern {
  /** The folders that the glob begins with and spells out, such as `src/` or `~/notes/`; often empty. */
  base: string;
  /** Takes a path relative to `base`. */
  matches(path: string): boolean;
  /** A simpler glob that every matching file's name fits, where there is one: ripgrep can skip the rest. */
  names?: string;
}

const GLOB_LENGTH = 1024;
const TOKEN = /(?<=^|[/{,])(?:\*\*\/)+|(?<=\/)\*\*(?=$|[,}])|\*+|\\.|\[[!^]?[^\]/]+\]|[^]/gu;

/** As in .gitignore, a glob without a slash matches names at any depth. A first `!` inverts it. */
export function parseGlob(glob: string): Pattern {
  if (glob.length > GLOB_LENGTH) throw new Error(`A glob may hold up to ${GLOB_LENGTH} characters.`);
  const inverted = glob.startsWith('!');
  const whole = glob.slice(inverted ? 1 : 0).replace(/\/$/, '/**');
  const base = inverted ? '' : (/^[^*?[{\\]*\//.exec(whole)?.[0] ?? '');
  const rest = whole
    .slice(base.length)
    .replace(/^\.\//, '')
    .replace(/^\*\*$/, '**/*');
  const regex = compile(whole.includes('/') ? rest : `**/${rest}`, glob);
  const names = inverted ? undefined : /(?:^|\/)((?:[\w.-]|\*(?!\*)|\{[\w.-]+(?:,[\w.-]+)*\})+)$/.exec(rest)?.[1];
  return { base, names, matches: (path: string): boolean => regex.test(path) !== inverted };
}

function compile(glob: string, original: string): RegExp {
  let depth = 0;
  const source = glob.replace(TOKEN, (token: string, at: number): string => {
    if (token.endsWith('*/')) return '(?:[^/]+/)*';
    if (token === '**' && glob[at - 1] === '/' && /^[,}]?$/.test(glob[at + 2] ?? '')) return '.+';
    if (token.startsWith('*')) return '[^/]*';
    if (token === '?') return '[^/]';
    if (token === '{') return (depth++, '(?:');
    if (token === ',' && depth > 0) return '|';
    if (token === '}' && depth > 0) return (depth--, ')');
    if (token.length === 1 || !token.startsWith('[')) return RegExp.escape(token.replace(/^\\(?=.)/, ''));
    // Web frameworks name folders like [id], so a class also matches its own spelling.
    const members = token
      .slice(1, -1)
      .replace(/^[!^]/, '')
      .replace(/[\\[^]/g, '\\$&');
    return `(?:${RegExp.escape(token)}${asClass(/^\[[!^]/.test(token) ? `^/${members}` : members)})`;
  });
  if (depth > 0) throw new Error(`The glob ${original} has a { without its }.`);
  return new RegExp(`^${source}$`, 'su');
}

/** An alternative for a regex, or nothing where the members make no class, as in [user-id]. */
function asClass(members: string): string {
  try {
    return `|${new RegExp(`[${members}]`, 'u').source}`;
  } catch {
    return '';
  }
}
