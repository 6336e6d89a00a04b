/** The far side ends everything after this long without a request, as a link can break without either end being told. */
const SILENCE_SECONDS = 300;

export const HELLO = 'hames-listens';

/**
 * The first line, in words that sh, zsh, fish and csh all take. Shells read ahead, so nothing may follow it until bash
 * has answered. A terminal's echo of it does not hold the answer.
 */
export const OPENING = `exec bash --norc -p -c '[ -t 0 ] && echo "It opens a terminal, so leave out -t" && exit; echo hames-"listens"; IFS= read -r -d "" text && eval "$text"'\n`;

/**
 * Runs at the far side, after assignments to `token`, `workspace` and `supervisor`, and keeps to bash 3.2. It prints
 * facts about that machine, takes the supervisor's command line, and from then on carries the supervisor's files and
 * FIFOs over its own stdin and stdout.
 *
 * In come requests: bash text and a NUL, each answered in order by `answer CODE WORDS`. Out go lines that start with
 * the token, which no command knows, and between them the bytes of the command that the last `from ID` named.
 */
export const RELAY_SCRIPT = `
printf '%s from 0\\n' "$token"
env -0 || exit
printf '%s from -\\n' "$token"
ripgrep=$(type -P rg)
export LC_ALL=C PATH=$PATH:/usr/bin:/bin
for name in cat chmod dd env head mkdir mkfifo mktemp mv rm sleep uname; do
  type -P $name >/dev/null || { echo "There is no $name there" >&2; exit 1; }
done
for store in "\${XDG_CACHE_HOME:-$HOME/.cache}/hames/remote" "\${TMPDIR:-/tmp}/hames-$UID" ''; do
  [[ $store ]] || { echo 'Neither the home folder nor /tmp can be written there' >&2; exit 1; }
  (umask 077; mkdir -p "$store") 2>/dev/null && [[ $store == /* && -O $store && ! -L $store && -w $store ]] && break
done
printf '%s from 0\\n' "$token"
printf '%s\\0' '' "$store" "$(uname -sm)" "$ripgrep"
printf '%s from -\\n%s answer 0\\n' "$token" "$token"

IFS= read -r -d '' launch || exit
control=$(mktemp -d "$store/run-XXXXXX") || exit
mkfifo "$control/said" "$control/turn" && printf %s "$supervisor" >"$control/supervisor" || { rm -rf "$control"; exit 1; }
# 6 holds one line while nobody writes to 8, the way out. 7 leads to 'answers'.
exec 6<>"$control/turn" 7<>"$control/said" 8>&1
echo >&6
printf '%s answer 0 %s\\n' "$token" "\${control##*/}"

# Sends on what comes through 3, one read at a time. That takes all that a pipe holds, so no line of ours is cut.
pump() {
  until [[ -e $1.over ]]; do
    dd bs=1048576 count=1 <&3 | {
      IFS= read -r -d '' -n 1 first || exit
      read -r <&6
      printf '%s from %s\\n' "$token" "\${1##*/}"
      if [[ $first ]]; then printf %s "$first"; else printf '\\0'; fi
      cat
      printf '%s from -\\n' "$token"
      echo >&6
    }
  done
  # A child may still print. It must neither block nor break.
  exec <"$1" >/dev/null 3<&- 4<&-
  rm -f "$1" "$1".*
  exec cat
}

# The loop stays in the workspace, so that a new folder there cannot get the old one's inode number.
look() {
  [[ $entered && $workspace -ef . ]] && return
  cd -P "$workspace" 2>/dev/null || { words=missing; return; }
  [[ $PWD == "$workspace" ]] || { words="link $PWD"; cd /; return; }
  [[ $entered ]] && words=replaced
  entered=1
}

# start ID TEXT INPUT, where INPUT is -, a file that is there already, or 'open'.
start() {
  look
  [[ $workspace -ef . ]] || return 0
  local output=$control/$1 input=$3 held=/dev/null fifos=("$control/$1")
  [[ $input == open ]] && input=$1.in held=$output.in fifos[1]=$output.in
  printf '%s\\0' "$2" >"$output.sh" && mkfifo "\${fifos[@]}" || return
  { pump "$output" </dev/null >&8 2>/dev/null & } 3<>"$output" 4<>"$held"
  disown
  echo "run $1 $1 $input"
}

finish() {
  { : >"$control/$1.over"; echo; } </dev/null 1<>"$control/$1" 2>/dev/null &
  disown
}

# Never waits for the way out, so it sees the end of its input whatever has become of that.
requests() {
  entered=
  while IFS= read -r -d '' -t ${SILENCE_SECONDS} request && [[ -p $control/said ]]; do
    words=
    eval "$request" 2>"$control/errors"
    code=$?
    [[ $code == 0 ]] || read -r words <"$control/errors"
    printf 'answer %s %.400s\\n' $code "\${words//$'\\n'/ }" >&7
  done
  echo ending >&7
}

# A command's end goes through its own FIFO, behind all that it printed.
answers() {
  while read -r verb id rest; do
    if [[ ($verb == exit || $verb == killed) && -p $control/$id ]]; then
      printf '%s exit %s %s\\n' "$token" "$id" "\${rest:-137}" 1<>"$control/$id"
      [[ $verb == exit ]] && continue
    fi
    read -r <&6
    printf '%s %s %s %s\\n' "$token" "\${verb/exit/lost}" "$id" "$rest"
    echo >&6
  done
}

supervise() { eval "$launch" >&7 6<&- 7<&- 8<&-; }

# A group of their own lets the three clean up when the transport is killed, and end together.
cd /
set -m
requests | {
  set +m
  answers <&7 >&8 2>/dev/null &
  # A second supervisor with the same mark and no input ends what a killed one left.
  supervise || { echo ending >&7; supervise </dev/null; }
  rm -rf "$control"
  kill -KILL 0
}
`;
