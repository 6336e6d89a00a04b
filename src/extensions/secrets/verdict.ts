import ignore from 'ignore';
import type { SessionContext } from '../../harness/extension.ts';
import { clip, formatBytes } from '../../protocol/text.ts';
import { parseRule } from '../permissions/rule.ts';
import { DIFF_BYTES } from './git-scripts.ts';
import { type Finding, scan } from './scan.ts';

export interface Refusal {
  forModel: string;
  forUser: string;
}

const MOST_FINDINGS = 10;
const SCAN_SECONDS = 30;

const REMEDY = {
  commit:
    'Nothing was committed. Unstage each .env file (git rm --cached) and list it in .gitignore; replace each key with a read of the environment. Then commit again.',
  push: 'Nothing was pushed. Rewrite those commits without them: removing them in a later commit is not enough.',
};

function describe({ commit, path, line, rule }: Finding, action: string): string {
  const place = clip(path, 200).replace(/\p{Cc}/gu, '?') + (line ? `:${line}` : '');
  return `${place} (${rule}${action === 'push' ? `, in commit ${commit.slice(0, 8)}` : ''})`;
}

/** Why the commit or push of a hook's request must not happen; undefined if it may. */
export async function judge(request: Buffer, { settings, secrets }: SessionContext): Promise<Refusal | undefined> {
  const action = request.toString('utf8', 0, 4) === 'push' ? 'push' : 'commit';
  const patterns = settings.allow
    .map(({ text }) => parseRule(text, 'allow'))
    .filter(({ tool }) => tool === 'commitsecret')
    .map(({ pattern = '**' }) => pattern.replace(/^\.\//, '/'));
  if (patterns.includes('**')) return undefined;
  const allowed = ignore({ allowRelativePaths: true }).add(patterns);

  const tooLarge = (limit: string): Refusal => {
    const stopped = `hames stopped a ${action} that is too large to check for secrets (over ${limit}).`;
    return {
      forModel: `${stopped} Leave out generated files, or ${action} in smaller parts.`,
      forUser: `${stopped} To switch the check off, use --allow CommitSecret.`,
    };
  };
  if (request.length >= DIFF_BYTES) return tooLarge(`${formatBytes(DIFF_BYTES)} of changed text`);

  const signal = AbortSignal.timeout(SCAN_SECONDS * 1000);
  const found: string[] = [];
  try {
    for await (const finding of scan(request.toString(), {
      known: secrets,
      isAllowed: (path) => allowed.ignores(path),
      signal,
    })) {
      if (found.push(describe(finding, action)) === MOST_FINDINGS) break;
    }
  } catch (error) {
    if (!signal.aborted) throw error;
    if (found.length === 0) return tooLarge(`${SCAN_SECONDS} seconds`);
  }
  if (found.length === 0) return undefined;
  if (found.length === MOST_FINDINGS) found.push('and perhaps more');
  const stopped = `hames stopped a ${action} that holds secrets:`;
  return {
    forModel: `${stopped}\n  ${found.join('\n  ')}\n${REMEDY[action]}\nIf one is a harmless fixture, tell the user, who can allow it with the rule CommitSecret(PATH). Do not work round this check.`,
    forUser: `${stopped} ${found.join(', ')}. To let a harmless file through, use --allow 'CommitSecret(PATH)'.`,
  };
}
