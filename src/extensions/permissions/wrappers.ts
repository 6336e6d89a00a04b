// Programs that run another program or a piece of shell, and where in their arguments that stands.
import { HOLE, isKnown, programOf, SUPPLIED, type Word } from './word.ts';

export interface Wrapped {
  commands?: Word[][];
  /** Shell text, perhaps with holes. */
  scripts?: string[];
  /** It runs the commands that come in on stdin. */
  fromStdin?: boolean;
  /** What it runs cannot be told from its arguments. */
  unknown?: boolean;
  /** It does nothing else, so it needs no rule of its own. */
  transparent?: boolean;
  /** Variables that it sets. */
  names?: string[];
  /** A folder that it moves to. */
  folder?: Word;
}

/** The short options that take a value, the long ones that do, and how many operands stand before the program. */
type Syntax = [short: string, long?: string, operands?: number];

const UV_VALUED =
  'with with-editable with-requirements from python project directory package extra group env-file index';
const WRAPPERS = new Map<string, Syntax>(
  Object.entries<Syntax>({
    builtin: [''],
    busybox: [''],
    'bundle exec': [''],
    bunx: ['p', 'package'],
    chroot: ['', 'userspec groups', 1],
    chrt: ['TPD', 'sched-runtime sched-period sched-deadline', 1],
    command: [''],
    doas: ['uCa'],
    env: ['uCSaP', 'unset chdir split-string argv0'],
    exec: ['a'],
    flock: ['wE', 'wait timeout conflict-exit-code', 1],
    ionice: ['cn', 'class classdata'],
    nice: ['n', 'adjustment'],
    noglob: [''],
    nohup: [''],
    npx: ['pcw', 'package call workspace'],
    'pipenv run': [''],
    'pnpm dlx': ['', 'package'],
    'pnpm exec': [''],
    'poetry run': [''],
    setsid: [''],
    stdbuf: ['ioe', 'input output error'],
    strace: ['abeEIoOpPsSuUX', 'output trace'],
    sudo: ['CDghpRrTtUu', 'close-from chdir group host prompt chroot role type command-timeout other-user user'],
    taskset: ['', '', 1],
    time: ['fo', 'format output'],
    timeout: ['ks', 'kill-after signal', 1],
    unshare: ['RwSG', 'root wd setuid setgid map-user map-group propagation setgroups'],
    'uv run': ['pw', UV_VALUED],
    uvx: ['pw', UV_VALUED],
    watch: ['nq', 'interval equexit'],
    xargs: ['adEIJLnPs', 'arg-file delimiter max-args max-procs max-chars process-slot-var'],
    'yarn dlx': ['p', 'package'],
  }),
);
const TRANSPARENT = /^(timeout|nice|nohup|stdbuf|command|builtin|noglob)$/;
const TRANSPARENT_WITHOUT_OPTIONS = /^(time|xargs|env)$/;
export const SHELLS: RegExp = /^(r?bash|sh|dash|ash|zsh|ksh|mksh|fish)$/;

/** What a command runs beside its own program; undefined if it is no wrapper. */
export function unwrap(words: readonly Word[]): Wrapped | undefined {
  const program = programOf(words);
  const args = words.slice(1);
  const subcommand = `${program} ${args[0]?.text}`.replace(/^npm (exec|x)$/, 'npx');
  const name = [program, subcommand].find((each) => WRAPPERS.has(each));
  if (name) return wrapper(name, name === program ? args : args.slice(1), WRAPPERS.get(name)!);
  if (SHELLS.test(program)) return shell(program, args);
  const texts = args.map(({ text }) => text).filter((text, at) => at > 0 || text !== '--');
  switch (program) {
    case 'eval':
      return { scripts: [texts.join(' ')], transparent: true };
    case 'trap':
      return { scripts: texts.slice(0, 1).filter((text) => !text.startsWith('-')) };
    case 'alias':
      return { scripts: texts.map((text) => `${text.slice(text.indexOf('=') + 1)} "$@"`) };
    case 'source':
    case '.':
      return scriptFile(texts[0] ?? '');
    case 'su':
    case 'runuser':
    case 'script': {
      const at = texts.findIndex((text) => /^(-[a-z]*c|--command)$/.test(text));
      return at < 0 ? { fromStdin: true, unknown: true } : { scripts: texts.slice(at + 1, at + 2) };
    }
    case 'find':
      return find(args);
    case 'parallel':
      return { unknown: true };
    case 'hash':
      return { unknown: texts.some((text) => /^-\w*p/.test(text)) };
    case 'git':
      return { unknown: texts.some((text, at) => texts[at - 1] === '-c' && /^alias\./i.test(text)) };
    default:
      return undefined;
  }
}

function wrapper(program: string, args: Word[], [short, long = '', operands = 0]: Syntax): Wrapped {
  const { options, end } = readOptions(args, short, long.split(' '));
  const option = (...names: string[]): Word | undefined => names.map((name) => options.get(name)).find(Boolean);
  if (program === 'command' && option('v', 'V')) return { transparent: true };
  let at = end + operands;
  const names: string[] = [];
  if (program === 'env' || program === 'sudo') {
    for (; /^[^\0]+=/.test(args[at]?.text ?? ''); at++) names.push(args[at]!.text.split('=')[0]!);
  }
  const command = args.slice(at);
  const rest = command.map(({ text }) => text);
  const wrapped: Wrapped = {
    names,
    unknown: args.slice(0, at).some(({ spreads }) => spreads) || args.slice(end, end + operands).some(mayBeOption),
    transparent: TRANSPARENT.test(program) || (TRANSPARENT_WITHOUT_OPTIONS.test(program) && options.size === 0),
    folder: option('chdir', program === 'env' ? 'C' : 'directory'),
  };
  const text = (program === 'env' && option('S', 'split-string')) || (program === 'npx' && option('c', 'call'));
  if (text) return { ...wrapped, unknown: true, scripts: [[program, text.text, ...rest].join(' '), text.text] };
  if (program === 'watch' && !option('x', 'exec')) return { ...wrapped, scripts: [rest.join(' ')] };
  if (program === 'flock' && /^(-c|--command)$/.test(rest[0] ?? '')) return { ...wrapped, scripts: rest.slice(1, 2) };
  if (command.length === 0) return { ...wrapped, fromStdin: /^(sudo|doas|chroot|unshare)$/.test(program) };
  if (program !== 'xargs') return { ...wrapped, commands: [command] };
  const mark = option('I', 'J', 'i', 'replace');
  if (!mark) return { ...wrapped, commands: [[...command, SUPPLIED]] };
  return { ...wrapped, unknown: wrapped.unknown || !isKnown(mark), commands: [fill(command, mark.text || '{}')] };
}

function mayBeOption({ text }: Word): boolean {
  return text.startsWith(HOLE);
}

/** Reads options as getopt does, up to the first operand. One without a value maps to an empty word. */
function readOptions(args: Word[], short: string, long: string[]): { options: Map<string, Word>; end: number } {
  const options = new Map<string, Word>();
  const literal = (text: string): Word => ({ raw: text, text });
  let at = 0;
  while (args[at]?.text.startsWith('-') && !/^-[^=]*\0/.test(args[at]!.text)) {
    const { text } = args[at++]!;
    if (text === '--') break;
    if (text.startsWith('--')) {
      const [given = '', ...value] = text.slice(2).split('=');
      const valued = long.find((name) => name.startsWith(given));
      const name = valued ?? ('replace'.startsWith(given) ? 'replace' : given);
      options.set(name, (valued && value.length === 0 && args[at++]) || literal(value.join('=')));
      continue;
    }
    for (let index = 1; index < text.length; index++) {
      const [letter, rest] = [text[index]!, text.slice(index + 1)];
      options.set(letter, (short.includes(letter) && rest === '' && args[at++]) || literal(rest));
      if (short.includes(letter)) break;
    }
  }
  return { options, end: at };
}

function shell(program: string, args: Word[]): Wrapped {
  let [at, letters, plain] = [0, '', program === 'bash'];
  while (/^[-+]/.test(args[at]?.text ?? '')) {
    const { text } = args[at++]!;
    if (text === '--' || text === '-') break;
    if (text === '--version' || text === '--help') return {};
    plain &&= /^-[ceux]+$/.test(text);
    if (!text.startsWith('--')) letters += text;
    at += text.startsWith('--') ? Number(/^--(rcfile|init-file)$/.test(text)) : text.replace(/[^oO]/g, '').length;
  }
  if (!args.slice(0, at).every(isKnown)) return { unknown: true };
  const first = args[at]?.text;
  if (letters.includes('c')) return { scripts: [first ?? ''], transparent: plain };
  return first === undefined || letters.includes('s') ? { fromStdin: true } : scriptFile(first);
}

/** A script on disk is a program like any other, but a stream is text that nobody has seen. */
function scriptFile(path: string): Wrapped {
  return { unknown: path.startsWith(HOLE) || /(^|\/)(dev|proc)\//.test(path) };
}

function find(args: Word[]): Wrapped {
  const commands: Word[][] = [];
  let open: Word[] | undefined;
  for (const word of args) {
    if (open && (word.text === ';' || (word.text === '+' && open.at(-1)?.text === '{}'))) open = undefined;
    else if (open) open.push(word);
    else if (/^-(exec|ok)(dir)?$/.test(word.text)) commands.push((open = []));
  }
  const unknown = args.some((word) => word.spreads === 'anything' || /^-[a-z]*\0/.test(word.text));
  return { commands: commands.map((command) => fill(command, '{}')), unknown };
}

function fill(command: Word[], mark: string): Word[] {
  return command.map((word) => ({ ...word, text: word.text.replaceAll(mark, HOLE) }));
}
