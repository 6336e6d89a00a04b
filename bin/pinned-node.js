// Gets one pinned Node into the user's cache, for machines whose own is too old.
const { spawnSync } = require('child_process');
const fs = require('fs');
const { basename, join } = require('path');
const { fail, handOver, runStep, say } = require('./child.js');
const { withLock } = require('./lock.js');
const { cacheFolder } = require('./machine.js');

// The shell part of hames.js names this version and the files below too.
const VERSION = '24.16.0';
/** npm's `node` package only installs this one, from a script that `ignore-scripts` or `allowScripts` may forbid. */
const PACKAGE = `node-${process.platform}-${process.arch}`.replace('darwin-arm64', 'bin-darwin-arm64');
const folder = join(cacheFolder, `node-${VERSION}`);
/** A script that starts the pinned Node. It appears, by renaming, only once that Node has been seen to run. */
const pinned = join(folder, 'node');
/** Bears the modification time of the Node last found too old. */
const tooOld = join(folder, 'too-old');

/** npm for the current folder, whatever settings an npm further up (`install --global`, say) has left behind. */
const NPM_HERE = [
  ['npm', '--global=false', '--location=project', '--dry-run=false', '--ignore-scripts'],
  ['--no-audit', '--no-fund', '--no-update-notifier', '--loglevel=error'],
].flat();

/**
 * Installs Node as `bin/node` under a folder, with a start-up `snapshot` there if it has none built in.
 * @typedef {(into: string) => Promise<void>} Source
 */

/** @type {Source} */
async function fromCondaForge(into) {
  const [root, prefix] = [join(into, 'mamba'), join(into, 'env')];
  const create = ['micromamba', 'create', '--yes', '--quiet', '--root-prefix', root, '--prefix', prefix];
  await runStep([...create, '--override-channels', '--channel', 'conda-forge', `nodejs=${VERSION}`], { cwd: into });
  await runStep(['rm', '-rf', root]);
  fs.symlinkSync('env/bin', join(into, 'bin'));
  // This build lacks the start-up snapshot of the official ones, which makes each start 25 ms slower. It can make one.
  const snapshot = ['--snapshot-blob', 'snapshot', '--build-snapshot', 'node:generate_default_snapshot'];
  await runStep([join(into, 'bin/node'), ...snapshot], { cwd: into, env: {} });
}

/** @type {Source} */
async function fromNpm(into) {
  fs.writeFileSync(join(into, 'package.json'), '{}');
  await runStep([...NPM_HERE, 'install', `${PACKAGE}@${VERSION}`], { cwd: into });
  fs.renameSync(join(into, 'node_modules', PACKAGE, 'bin'), join(into, 'bin'));
  await runStep(['rm', '-rf', join(into, 'node_modules')]);
}

/** @type {(source: Source) => Promise<void>} */
async function install(source) {
  const unfinished = fs.readdirSync(folder).filter((name) => name.startsWith('files-'));
  await runStep(['rm', '-rf', ...unfinished], { cwd: folder });
  const into = fs.mkdtempSync(join(folder, 'files-'));
  await source(into);
  await runStep([join(into, 'bin/node'), '--eval', '0'], { env: {} });
  const here = `"\${0%/*}"/${basename(into)}`;
  const flags = fs.existsSync(join(into, 'snapshot')) ? `--snapshot-blob=${here}/snapshot` : '';
  fs.writeFileSync(join(into, 'node'), `#!/bin/sh\nexec ${here}/bin/node ${flags} "$@"\n`, { mode: 0o755 });
  fs.renameSync(join(into, 'node'), pinned);
}

/** @type {() => boolean} */
function userAgrees() {
  const { isatty } = require('tty');
  if (!isatty(0) || !isatty(2) || process.env.CI) return true;
  fs.writeSync(2, 'Download it? [Y/n] ');
  // Read by a shell, which takes one line and leaves what was typed ahead for hames.
  const answer = spawnSync('/bin/sh', ['-c', 'read -r line && echo "$line"'], { stdio: [0, 'pipe', 2] });
  return answer.status === 0 && /^(y|yes)?$/i.test(String(answer.stdout).trim());
}

/** @type {() => Promise<void>} */
async function download() {
  const hasMicromamba = spawnSync('micromamba', ['--version']).status === 0;
  try {
    if (hasMicromamba) return await install(fromCondaForge);
  } catch (error) {
    say(`${/** @type {Error} */ (error).message} Trying npm instead.`);
  }
  await install(fromNpm);
}

/**
 * The path of a program that runs the pinned Node, downloaded first if need be. Its folder holds no other program.
 * @type {() => Promise<string>}
 */
async function pinnedNode() {
  if (fs.existsSync(pinned)) return pinned;
  say(`Node ${process.versions.node} is too old, so Node ${VERSION} will be downloaded, once, into ${folder}.`);
  try {
    if (!userAgrees()) throw new Error('Nothing was downloaded.');
    fs.mkdirSync(folder, { recursive: true });
    await withLock(join(folder, 'lock'), async () => (fs.existsSync(pinned) ? undefined : download()));
    return pinned;
  } catch (error) {
    throw new Error(`${/** @type {Error} */ (error).message} Install Node 24.15 or later, or try again.`);
  }
}

/** @type {() => void} */
function restartOnPinnedNode() {
  pinnedNode()
    .then((node) => {
      // `touch` copies the time to the nanosecond, which Node cannot.
      spawnSync('touch', ['-r', process.execPath, tooOld]);
      const command = [node, ...process.argv.slice(1)];
      if (process.execve) process.execve(node, command, process.env);
      else handOver(command);
    })
    .catch(fail);
}

module.exports = { NPM_HERE, PACKAGE, VERSION, pinnedNode, restartOnPinnedNode };
