// Child processes that never outlive this one, not even after `kill -9`.
const { spawn } = require('child_process');
const { once } = require('events');
const { writeSync } = require('fs');

/** @typedef {import('child_process').ChildProcess} ChildProcess */
/** @typedef {{ cwd?: string, env?: NodeJS.ProcessEnv }} Options */

// A subshell waits on a pipe from this process. If the pipe closes without a word, it kills the command.
const TIE = `{ trap '' HUP INT QUIT TERM; read -r _ <&3 || kill -9 $$; } >/dev/null 2>&1 & exec "$@" 3<&-`;

/** npm passes on a Ctrl-C that its script has already had from the terminal. This long, a repeat counts as that. */
const ECHO_MS = 1000;

/** @type {(command: string[], options: Options, stdio: (number | 'ignore')[]) => ChildProcess} */
function spawnTied(command, options, stdio) {
  const child = spawn('/bin/sh', ['-c', TIE, 'hames', ...command], { ...options, stdio: [...stdio, 'pipe'] });
  const pipe = /** @type {import('stream').Duplex} */ (child.stdio[3]);
  pipe.on('error', () => {}).resume();
  child.on('exit', () => pipe.end('\n'));
  return child;
}

/**
 * Runs a set-up command. It gets no input and prints to stderr, because stdin and stdout belong to the user's job.
 * @type {(command: string[], options?: Options) => Promise<void>}
 */
async function runStep(command, options = {}) {
  const [code] = await once(spawnTied(command, options, ['ignore', 2, 2]), 'close');
  if (code !== 0) throw new Error(`\`${command.join(' ')}\` failed.`);
}

/**
 * Whether a signal that just arrived went to the whole process group, as Ctrl-C does. Node does not tell, so a shell in
 * the group stands witness: it either echoes a line or has died of the same signal.
 * @type {() => () => Promise<boolean>}
 */
function groupSignalWitness() {
  /** @type {() => () => Promise<boolean>} */
  function start() {
    const shell = spawn('/bin/sh', ['-c', 'while read -r _; do echo; done'], { stdio: ['pipe', 'pipe', 'ignore'] });
    const died = once(shell.stdout, 'end').then(() => true);
    shell.stdin.on('error', () => {});
    shell.stdout.resume();
    return () => {
      shell.stdin.write('\n');
      return Promise.race([died, once(shell.stdout, 'data').then(() => false)]);
    };
  }
  let ask = start();
  return async () => {
    const died = await ask();
    if (died) ask = start();
    return died;
  };
}

/**
 * Lets a command take this process's place: it gets the input, the output and each signal once, and this process ends
 * as the command does.
 * @type {(command: string[], options?: Options) => void}
 */
function handOver(command, options = {}) {
  const wentToGroup = groupSignalWitness();
  const child = spawnTied(command, options, [0, 1, 2]);
  let queue = Promise.resolve();
  for (const signal of /** @type {const} */ (['SIGHUP', 'SIGINT', 'SIGTERM'])) {
    let lastToGroup = 0;
    process.on(signal, () => {
      queue = queue.then(async () => {
        if (await wentToGroup()) lastToGroup = Date.now();
        else if (Date.now() - lastToGroup > ECHO_MS) child.kill(signal);
      });
    });
  }
  child.on('close', (code, signal) => {
    if (signal) process.removeAllListeners(signal).kill(process.pid, signal);
    process.exit(code === null ? 1 : code);
  });
}

/** @type {(message: string) => void} */
function say(message) {
  writeSync(2, `hames: ${message}\n`);
}

/** @type {(error: Error) => never} */
function fail(error) {
  say(error.message);
  process.exit(1);
}

module.exports = { fail, handOver, runStep, say };
