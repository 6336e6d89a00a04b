// What runs inside the sandbox. It only tells hames what git is about to record or send, and holds no secret.
import { quote } from '../../sandbox/run.ts';

/** A diff is cut off here, and then counts as too large to check. */
export const DIFF_BYTES: number = 32 * 1024 * 1024;
/** The folder of requests, within the session's /tmp. */
export const MAILBOX = '.hames-git';
export const HOOKS = '$HAMES_FILES/git-guard/hooks';
/** Git ignores case in keys, and this spelling tells the guard's setting from anybody else's. */
export const HOOKS_KEY = 'coRE.hooksPATH';

/** Takes the guard's setting back, so that git and whatever it runs see the repository's own hooks. */
const UNHOOK = `_h_at=\${GIT_CONFIG_COUNT:-0}
while [ $((_h_at -= 1)) -ge 0 ]; do
  eval "[ \\"\\$GIT_CONFIG_KEY_$_h_at\\" = ${HOOKS_KEY} ]" && export "GIT_CONFIG_KEY_$_h_at=hames.hooks"
done
while case $GIT_CONFIG_PARAMETERS in *${HOOKS_KEY}*) ;; *) false ;; esac do
  GIT_CONFIG_PARAMETERS=\${GIT_CONFIG_PARAMETERS%%${HOOKS_KEY}*}hames.hooks\${GIT_CONFIG_PARAMETERS#*${HOOKS_KEY}}
done`;

/** Stands before git on PATH. For a command that makes no commit, it starts no process but git. */
const SHIM = `#!/bin/sh
${UNHOOK}
_h_git= _h_rest=\${PATH##*"\${0%/*}:"}:
until [ -f "$_h_git" ] && [ -x "$_h_git" ] && ! [ "$_h_git" -ef "$0" ]; do
  [ "$_h_rest" ] || { echo 'git: command not found' >&2; exit 127; }
  _h_git=\${_h_rest%%:*}/git _h_rest=\${_h_rest#*:}
done

_h_command= _h_options=0 _h_skip= _h_folder=.
for _h_word; do
  case $_h_skip:$_h_word in
    -C:/*) _h_folder=$_h_word _h_skip= ;;
    -C:*) _h_folder=$_h_folder/$_h_word _h_skip= ;;
    -*) _h_skip= ;;
    :-[cC] | :--git-dir | :--work-tree | :--namespace | :--config-env | :--attr-source) _h_skip=$_h_word ;;
    :-*) ;;
    *) _h_command=$_h_word; break ;;
  esac
  _h_options=$((_h_options + 1))
done
case $_h_command in
  commit | merge | rebase | cherry-pick | revert | am | pull | push | update-ref | subtree | submodule) ;;
  '' | status | diff | log | show | add | rev-parse | rev-list | config | branch | checkout | switch | restore | ls-* | cat-file | grep | init)
    exec "$_h_git" "$@" ;;
  *) "$_h_git" -C "$_h_folder" config "alias.$_h_command" >/dev/null 2>&1 || exec "$_h_git" "$@" ;;
esac

# The last setting wins. A push has no hook that --no-verify leaves, so that flag is applied to the repository's alone.
_h_count=$#
for _h_word; do
  [ $((_h_options -= 1)) = -1 ] && set -- "$@" -c "${HOOKS_KEY}=\${0%/bin/git}/git-guard/hooks"
  case $_h_command:$_h_word in
    push:--no-veri*) export HAMES_SKIP_HOOK=pre-push ;;
    *) set -- "$@" "$_h_word" ;;
  esac
done
shift $_h_count
exec "$_h_git" "$@"
`;

/** Every hook: it runs the check if it has one, and then the repository's own hook of that name. */
const HOOK = `#!/bin/sh
${UNHOOK}
_h_name=\${0##*/}
case $_h_name:$1 in
  pre-push:* | reference-transaction:prepared)
    _h_input=$(cat)
    case $_h_name:$_h_input in
      pre-push:?* | *' HEAD'* | *' refs/heads/'*) bash "\${0%/hooks/*}/check" "$_h_name" "$_h_input" "$@" || exit 1 ;;
    esac ;;
esac
_h_own=$(git rev-parse --git-path "hooks/$_h_name" 2>/dev/null)
[ -x "$_h_own" ] && ! [ "$_h_own" -ef "$0" ] && [ "$_h_name" != "$HAMES_SKIP_HOOK" ] || exit 0
case $_h_own in */*) ;; *) _h_own=./$_h_own ;; esac
[ "$_h_input" ] || exec "$_h_own" "$@"
printf '%s\\n' "$_h_input" | "$_h_own" "$@"
`;

/** Real paths. They are written into the check, since a project's tests may run git with hardly any variables. */
export interface Places {
  mailbox: string;
  temporary: string[];
  /** The workspace and the added folders, which may lie in a temporary one too. */
  kept: string[];
}

/** Lists the new commits, leaves their diff in the mailbox, and waits for the answer. It keeps to bash 3.2. */
const CHECK = `set -o pipefail
hook=$1 input=$2 remote=$3 url=$4 commits=
if [[ $hook == pre-push ]]; then
  action=push tips= theirs=
  while read -r _ new _ old; do tips="$tips $new" theirs="$theirs $old"; done <<<"$input"
  [[ $(git rev-list -1 --remotes="$remote") ]] || theirs="$theirs $(git ls-remote "$url" 2>/dev/null | cut -f1)"
  commits=$({ printf '%s\\n' $tips; printf '^%s\\n' $theirs; } | git rev-list --ignore-missing --stdin --not --remotes="$remote") || exit
else
  action=commit seen=
  while read -r _ new ref; do
    [[ ($ref == HEAD || $ref == refs/heads/*) && $new == *[!0]* && $new != ref:* && $seen != *$new* ]] || continue
    seen="$seen $new"
    # A commit that was made just now is the only one in its history that nothing else leads to.
    [[ $(git rev-list -2 --ignore-missing $new --not --all --reflog FETCH_HEAD --) == $new ]] || continue
    # What an amend, a rebase or a cherry-pick carries over is not new.
    commits+="$new $(echo $(git rev-list --no-walk=unsorted --ignore-missing $new^@ HEAD ORIG_HEAD CHERRY_PICK_HEAD --))"$'\\n'
  done <<<"$input"
fi
[[ $commits ]] || exit 0

# Tests make throwaway repositories, with fake keys. What leaves them is judged when it is pushed.
is_throwaway() {
  local folder
  for folder in "\${kept[@]}"; do [[ $1/ == "$folder"/* || $folder/ == "$1"/* ]] && return 1; done
  for folder in "\${temporary[@]}"; do [[ $1 == "$folder"/* ]] && return 0; done
  return 1
}
stays_temporary() {
  is_throwaway "$(pwd -P)" || return
  [[ $action == commit ]] || is_throwaway "$(cd -- "\${url#file://}" 2>/dev/null && pwd -P)" || return
  while read -r key tree; do
    [[ $key != worktree ]] || is_throwaway "$tree" || return
  done <<<"$(git worktree list --porcelain)"
}
stays_temporary && exit 0

[[ -d $box ]] || box=/tmp/${MAILBOX}
job=$box/$$-$RANDOM
trap 'rm -f "$job".*' EXIT
fail() { echo "hames stopped this $action, because it could not be checked for secrets: $1" >&2; exit 1; }
{
  echo $action
  sed 's/ $//' <<<"$commits" | git -c core.quotePath=false -c core.bigFileThreshold=8m diff-tree --stdin --root -r -p -U0 -M -c --combined-all-paths --no-prefix
} | head -c ${DIFF_BYTES} >"$job.draft" || [[ $(wc -c <"$job.draft") -eq ${DIFF_BYTES} ]] || fail 'its changes could not be listed.'
mkfifo "$job.answer" && exec 9<>"$job.answer" && mv "$job.draft" "$job.request" || fail "$box cannot be written."
IFS= read -r -t 50 -d '' answer <&9 || fail 'no answer came. Try again in a new command.'
[[ -z $answer ]] || { printf '%s\\n' "$answer" >&2; exit 1; }
`;

/** All of git's hooks but those that change what it does just by being there. */
const HOOK_NAMES =
  `applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg commit-msg
  post-commit pre-rebase post-checkout post-merge pre-push pre-receive update post-receive post-update
  reference-transaction pre-auto-gc post-rewrite sendemail-validate post-index-change`.split(/\s+/);

export function guardFiles({ mailbox, temporary, kept }: Places): Record<string, string> {
  const list = (paths: string[]): string => `(${paths.map(quote).join(' ')})`;
  return {
    'bin/git': SHIM,
    'git-guard/check': `box=${quote(mailbox)} temporary=${list(temporary)} kept=${list(kept)}\n${CHECK}`,
    ...Object.fromEntries(HOOK_NAMES.map((name) => [`git-guard/hooks/${name}`, HOOK])),
  };
}
