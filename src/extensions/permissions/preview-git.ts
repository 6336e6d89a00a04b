// What an approval of a git command rests on, and what a push would send. Git runs none of the repository's programs.
import type { Preview } from '../../harness/extension.ts';
import type { Turn } from '../../harness/turn.ts';
import { plural } from '../../protocol/text.ts';
import { hashOf, inspect } from '../../sandbox/files.ts';
import { quote } from '../../sandbox/run.ts';
import { shell } from '../protect/shell.ts';
import { GIT_VALUED } from './command-rules.ts';
import { isPath } from './judging.ts';
import type { Part } from './script.ts';

/** These take or discard what is not committed yet. */
const USES_FILES = /^(commit|reset|checkout|switch|restore|clean|stash|rm)$/;
const USES_REFS = /^(push|merge|rebase|pull|revert|cherry-pick|am|branch|tag|update-ref)$/;
const LOCATING = /^(-C|--git-dir|--work-tree)(=|$)/;
const PUSH_VALUED = /^(-o|--(push-option|receive-pack|exec|repo))$/;
const MOST_REFS = 20;
const MOST_COMMITS = 50;

/** A git command's subcommand and arguments, and the options that say which repository it means. */
function split({ words }: Part): { where: string[]; verb: string; args: string[] } {
  const texts = words.map(({ text }) => text);
  const where: string[] = [];
  let at = 1;
  while (texts[at]?.startsWith('-')) {
    const option = texts.slice(at, (at += GIT_VALUED.test(texts[at]!) ? 2 : 1));
    if (LOCATING.test(option[0]!)) where.push(...option);
  }
  return { where, verb: texts[at] ?? '', args: texts.slice(at + 1) };
}

export async function previewGit(part: Part, { sandbox, signal }: Turn): Promise<Omit<Preview, 'title'>> {
  const { where, verb, args } = split(part);
  if (!(USES_FILES.test(verb) || USES_REFS.test(verb)) || ![part.folder, ...where].every(isPath)) return {};
  const { resolved } = await inspect(sandbox!, part.folder, 0, signal);
  const git = ['git', ...['-C', resolved, ...where].map(quote)].join(' ');
  const read = async (script: string): Promise<string> =>
    (await shell(sandbox!, `exec 2>/dev/null; set +e; ${script}`)).output.toString().trim();
  const top = await read(`${git} rev-parse --show-toplevel || ${git} rev-parse --absolute-git-dir`);
  if (!top) return {};

  const isPush = verb === 'push';
  const has = (option: RegExp): boolean => args.some((arg) => option.test(arg));
  const operands = args.filter((arg, at) => !arg.startsWith('-') && !(isPush && PUSH_VALUED.test(args[at - 1] ?? '')));
  const sources = operands.slice(1).map((refspec) => refspec.replace(/^\+|:.*/gs, ''));
  const named = (isPush ? sources : operands).filter((ref) => isPath(ref) && !/^-|\s/.test(ref)).slice(0, MOST_REFS);
  if (isPush && has(/^--(all|branches|mirror)$/)) named.push('--branches');
  if (isPush && has(/^--(tags|mirror)$/)) named.push('--tags');
  if (verb === 'stash') named.push('refs/stash');

  const files: Record<string, string> = {};
  const known: string[] = [];
  for (const ref of new Set(['HEAD', ...named])) {
    const parse = `${git} rev-parse --revs-only`;
    const state = await read(`${parse} ${quote(ref)} --; ${parse} --symbolic-full-name ${quote(ref)} --`);
    if (state) files[`${ref} in the repository ${top}`] = hashOf(state);
    if (state && named.includes(ref)) known.push(ref);
  }
  if (USES_FILES.test(verb)) {
    // To compare contents, git would run the repository's filters. Sizes and times are read as GNU or BSD gives them.
    const listed = `${git} ls-files -z ${verb === 'clean' ? `-o ${has(/^-\w*x/i) ? '' : '--exclude-standard'}` : ''} --full-name :/`;
    files[`A file in the repository ${top}`] = await read(`cd ${quote(top)}
      stat -c %s . >/dev/null && format=(-c '%n %s %y') || format=(-f '%N %z %Fm')
      { ${git} ls-files -s :/; ${listed} | xargs -0 stat "\${format[@]}" --; } | cksum`);
  }
  if (!isPush || has(/^(-d|--delete)$/)) return { files };

  const sent = named.length === 0 && sources.length === 0 ? ['HEAD'] : known;
  if (sent.length === 0 || operands[0]?.includes('\0')) return { files };
  const usual = `${git} for-each-ref --count=1 '--format=%(push:remotename)' "$(${git} symbolic-ref HEAD || echo -)"`;
  const remote = operands[0] ?? ((await read(usual)) || 'origin');
  const range = `${sent.map(quote).join(' ')} --not ${quote(`--remotes=${remote}`)} --`;
  const count = await read(`${git} rev-list --count ${range}`);
  const commits = await read(`${git} rev-list --oneline -n ${MOST_COMMITS} ${range} | cut -c -200`);
  const more = Number(count) > MOST_COMMITS ? '\n…' : '';
  const head = `It would send ${plural(Number(count), 'commit')} to ${remote}, going by the last fetch, and any that the command makes first.`;
  return { files, detail: count ? `${head}\n${commits}${more}`.trim() : undefined };
}
