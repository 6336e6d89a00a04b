// Reads shell text for the commands in it, with their words filled in as far as that can be done without running any.
import { dirname, resolve } from 'node:path';
import { type Command, forEachChild, parse, type SyntaxNode, type Word, type WordPart } from 'unbash';

/** Stands in a word for what is known only when it runs. */
export const UNKNOWN = '\0';

export interface Scope {
  variables: Map<string, string>;
  /** The repository's root. */
  top: string;
  cwd: string;
}

function commandsIn(node: SyntaxNode): Command[] {
  if (node.type === 'Command') return [node];
  const found: Command[] = [];
  forEachChild(node, (child) => found.push(...commandsIn(child)));
  return found;
}

function wordsOf({ name, args }: Command, scope: Scope): string[] {
  return [name, ...args].flatMap((word) => (word?.type === 'Word' ? [expand(word, scope)] : []));
}

/** What the usual ways for a script to find its folder or its repository print. */
function outputOf(script: SyntaxNode | undefined, scope: Scope): string {
  let { cwd } = scope;
  for (const command of script ? commandsIn(script) : []) {
    const [name, ...args] = wordsOf(command, scope);
    const operand = args.findLast((arg) => !arg.startsWith('-')) ?? UNKNOWN;
    if (name === 'cd') cwd = resolve(cwd, operand);
    else if (name === 'pwd') return cwd;
    else if (name === 'dirname') return operand.includes(UNKNOWN) ? UNKNOWN : dirname(operand);
    else if (name === 'realpath' || name === 'readlink') return resolve(cwd, operand);
    else if (name === 'git' && args.includes('--show-toplevel')) return scope.top;
  }
  return UNKNOWN;
}

function expandPart(part: WordPart, scope: Scope): string {
  const variable = (name: string): string | undefined => (name === 'PWD' ? scope.cwd : scope.variables.get(name));
  switch (part.type) {
    case 'Literal':
    case 'SingleQuoted':
    case 'AnsiCQuoted':
    case 'Glob':
      return part.value;
    case 'DoubleQuoted':
      return part.parts.map((inner) => expandPart(inner, scope)).join('');
    case 'SimpleExpansion':
      return variable(part.text.slice(1)) ?? UNKNOWN;
    case 'CommandExpansion':
      return outputOf(part.script, scope);
    case 'ParameterExpansion': {
      const { operation } = part;
      const value = variable(part.parameter);
      if (operation?.type === 'Default') return value ?? expand(operation.operand, scope);
      if (value === undefined) return UNKNOWN;
      return !operation ? value : part.text.endsWith('%/*}') ? dirname(value) : UNKNOWN;
    }
    default:
      return UNKNOWN;
  }
}

function expand({ parts, value, text }: Word, scope: Scope): string {
  const word = parts ? parts.map((part) => expandPart(part, scope)).join('') : value;
  return /^~(?:\/|$)/.test(text) ? `${scope.variables.get('HOME') ?? UNKNOWN}${word.slice(1)}` : word;
}

/** Gives each command's words, and the file that is its input, in order. Assignments and `cd` change the scope. */
export function eachCommand(text: string, scope: Scope, see: (words: string[], input: string[]) => void): void {
  function visit(node: SyntaxNode): void {
    const { cwd } = scope;
    forEachChild(node, visit);
    if (node.type === 'Subshell' || node.type === 'CommandExpansion') scope.cwd = cwd;
    if (node.type === 'Assignment' && node.value.type === 'Word')
      scope.variables.set(node.name, expand(node.value, scope));
    if (node.type !== 'Command') return;
    const words = wordsOf(node, scope);
    const input = node.redirects.flatMap((redirect) =>
      redirect.operator === '<' && redirect.target ? [expand(redirect.target, scope)] : [],
    );
    if (words[0] !== 'cd' && words[0] !== 'pushd') see(words, input);
    else if (!words.at(-1)!.includes(UNKNOWN)) scope.cwd = resolve(scope.cwd, words.at(-1)!);
  }
  visit(parse(text));
}
