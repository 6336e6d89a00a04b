import { spawn, type ChildProcess } from 'node:child_process';
import { closeSync, existsSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import type { Readable, Writable } from 'node:stream';
import { explainFailure, notInstalled, notLinux } from './bubblewrap-errors.ts';
import { commandEnvironment, type Environment } from './environment.ts';
import { digest } from './folders.ts';
import type { Launch, LaunchContext } from './instance.ts';
import { place } from './mount-points.ts';
import { INSIDE, type Mount } from './mounts.ts';
import { attempt, entryAt, route } from './paths.ts';
import type { Pin } from './pins.ts';
import type { Plan } from './plan.ts';
import { bundledRipgrep, HostPrograms } from './programs.ts';
import type { SandboxOptions } from './sandbox.ts';
import { addSettings } from './settings.ts';

/** As process 1, the supervisor gets no signal from inside, and everything ends with it. */
const ISOLATION = ['--unshare-all', '--die-with-parent', '--new-session', '--as-pid-1', '--cap-drop', 'ALL'];
const DEVICES = ['null', 'zero', 'full', 'random', 'urandom', 'tty'];

/** These name things of the host that are not inside, or settings that were copied to their usual place. */
const HOST_ONLY =
  /^(?:DISPLAY|WAYLAND_DISPLAY|DOCKER_HOST|XDG_RUNTIME_DIR|XDG_CONFIG_HOME|GIT_CONFIG_GLOBAL|PIP_CONFIG_FILE|npm_config_userconfig)$/i;
/** Without these, programs use the private home or /tmp. They stay where they name a place that commands can write. */
const PLACES_TO_WRITE =
  /^(?:XDG_(?:CACHE|DATA|STATE)_HOME|CARGO_(?:HOME|TARGET_DIR)|GO(?:PATH|CACHE|MODCACHE)|npm_config_cache|(?:PIP|UV)_CACHE_DIR|GRADLE_USER_HOME)$/i;

export async function prepareBubblewrap(plan: Plan, options: SandboxOptions, context: LaunchContext): Promise<Launch> {
  if (process.platform !== 'linux') throw notLinux(process.platform);
  if (plan.problem) throw plan.problem;
  const programs = new HostPrograms(options.env, plan.mounts.controls);
  const bwrap = programs.find('bwrap');
  if (!bwrap) throw notInstalled();
  const bash = programs.require('bash');
  const [rootArgs, ripgrep] = await Promise.all([
    process.getuid?.() === 0 ? argsForRoot(context, programs) : [],
    bundledRipgrep(),
    addSettings(plan, options, programs),
  ]);

  const layout = new Layout(plan, options, context);
  const args = [...ISOLATION, '--proc', '/proc', '--dev', '/dev', ...rootArgs, ...layout.args()];
  args.push(
    '--ro-bind',
    context.control,
    `${INSIDE}/control`,
    '--ro-bind',
    context.folders.makeKept(),
    `${INSIDE}/kept`,
  );
  const hasRipgrep = ripgrep !== undefined && route(ripgrep)?.real === ripgrep;
  if (hasRipgrep) args.push('--ro-bind', ripgrep, `${INSIDE}/bin/rg`);
  args.push('--remount-ro', '/', '--chdir', '/');
  const env = commandEnvironment(options.env, options.secrets, hasRipgrep ? `${INSIDE}/bin/rg` : undefined);
  for (const [name, value] of Object.entries(confined(env, plan))) args.push('--setenv', name, value);

  const pid = Promise.withResolvers<string>();
  return {
    control: `${INSIDE}/control`,
    programs,
    leavesOrphans: false,
    spawn(bashArgs: string[]): ChildProcess {
      // The variables go through a pipe: arguments are public, and bwrap itself must not obey LD_PRELOAD.
      const child = spawn(bwrap, ['--args', '3', '--info-fd', '4', bash, ...bashArgs], {
        cwd: '/',
        env: {},
        detached: true,
        stdio: ['pipe', 'pipe', 'pipe', 'pipe', 'pipe'],
      });
      (child.stdio[3] as Writable).end(`${args.join('\0')}\0`);
      let info = '';
      (child.stdio[4] as Readable).on('data', (chunk: Buffer) => {
        const found = /"child-pid": (\d+)\D/.exec((info += chunk.toString()))?.[1];
        if (found) pid.resolve(found);
      });
      child.on('close', () => pid.resolve('gone'));
      return child;
    },
    explain: (stderr) => explainFailure(bwrap, stderr),
    confirm: async () => layout.confirm(`/proc/${await pid.promise}`),
    displaced: () => layout.displaced(),
  };
}

/** Without any capability, root still owns the kernel's settings in /proc and the host's device files. */
async function argsForRoot({ folders }: LaunchContext, programs: HostPrograms): Promise<string[]> {
  const folder = folders.makeTemporary('dev');
  // Where root may not make or use devices, as in some containers, the host's have to do.
  await programs.run('cp', ['-Rf', ...DEVICES.map((name) => `/dev/${name}`), folder]).catch(() => {});
  const canUse = attempt(() => closeSync(openSync(join(folder, 'null'), 'r')) ?? true);
  const copies = canUse ? DEVICES.flatMap((name) => ['--dev-bind-try', join(folder, name), `/dev/${name}`]) : [];
  return ['--remount-ro', '/proc', ...copies];
}

function confined(env: Environment, { mounts, home }: Plan): Environment {
  const result: Environment = {};
  for (const [name, value] of Object.entries(env)) {
    if (HOST_ONLY.test(name)) continue;
    const kind = PLACES_TO_WRITE.test(name) ? mounts.at(resolve('/', value))?.kind : 'write';
    if (kind === 'write' || kind === 'private') result[name] = /^(?:TMPDIR|TMP|TEMP)$/.test(name) ? '/tmp' : value;
  }
  // The user's own spelling stays, where it leads to the same place.
  if (!result.HOME || route(result.HOME)?.real !== home) result.HOME = home;
  return result;
}

/** Turns a plan into bubblewrap's mounts, and checks that they are, and stay, what the plan meant. */
class Layout {
  readonly #plan: Plan;
  readonly #context: LaunchContext;
  readonly #project: string;
  readonly #mounted: string[] = [];
  /** The host's files that commands must see at the same path. */
  readonly #bound: Pin[] = [];
  #root: string | undefined;

  constructor(plan: Plan, options: SandboxOptions, context: LaunchContext) {
    this.#plan = plan;
    this.#context = context;
    this.#project = digest(`${options.workspace}\0${plan.home}`);
  }

  args(): string[] {
    const mounts = this.#plan.mounts.list();
    const args = mounts.flatMap((mount) => this.#argsFor(mount));
    // Last, because the mounts inside a hidden folder need their mount points made first.
    const emptied = args.flatMap((arg, index) => (arg === '--tmpfs' ? ['--remount-ro', args[index + 1]!] : []));
    return [...args, ...emptied];
  }

  /** bwrap goes by paths, and another session's commands may have swapped one for a link while it did. */
  confirm(proc: string): void {
    // Some hardened systems let nobody look into another process.
    if (!existsSync(`${proc}/root${INSIDE}`)) return;
    this.#root = `${proc}/root`;
    const unescape = (path: string): string =>
      path.replace(/\\(\d{3})/g, (_, code: string) => String.fromCharCode(parseInt(code, 8)));
    const points = new Set(
      readFileSync(`${proc}/mountinfo`, 'utf8')
        .split('\n')
        .map((line) => unescape(line.split(' ')[4] ?? '')),
    );
    const wrong = this.#mounted.find((path) => !points.has(path)) ?? this.displaced();
    if (wrong) throw explainFailure('bwrap', `${wrong} changed while it was being mounted`);
  }

  displaced(): string | undefined {
    return this.#root && this.#bound.find((pin) => !pin.isAt(`${this.#root}${pin.path}`))?.path;
  }

  #argsFor(mount: Mount): string[] {
    const { path } = mount;
    const around = this.#plan.mounts.around(mount);
    const coversHost = this.#plan.mounts.showsHost(dirname(path));
    if (mount.kind === 'link' && coversHost) return [];

    const isFolder = mount.kind === 'private' || (mount.kind !== 'file' && entryAt(path)?.isDirectory());
    if (around?.kind === 'private') {
      // bwrap would make the mount point itself, through any link that commands left on the way.
      const isEntry = mount.kind === 'link' || mount.kind === 'file';
      place(this.#storeOf(around), relative(around.path, path), isEntry ? mount : isFolder ? 'folder' : 'file');
      if (isEntry) return [];
    }
    if (mount.kind === 'link') return ['--symlink', mount.target, path];

    this.#mounted.push(path);
    if (mount.kind === 'write' || (mount.kind === 'read' && (mount.guarded || mount.watch))) {
      this.#bound.push(this.#context.pin(path, { watch: true }));
    } else if (mount.kind !== 'read' && coversHost) {
      // A cover falls off when the host replaces the file under it.
      this.#context.pin(path, { watch: true });
    }
    switch (mount.kind) {
      case 'write':
        return ['--bind', path, path];
      case 'read':
        return ['--ro-bind', path, path];
      case 'private':
        return ['--bind', this.#storeOf(mount), path];
      case 'hidden':
        return isFolder ? ['--tmpfs', path] : ['--ro-bind', '/dev/null', path];
      case 'file': {
        const source = join(this.#context.control, `file-${this.#mounted.length}`);
        writeFileSync(source, mount.text, { mode: 0o600 });
        return ['--ro-bind', source, path];
      }
    }
  }

  #storeOf({ store }: Mount & { kind: 'private' }): string {
    const { folders } = this.#context;
    return store === 'tmp' ? folders.makeTemporary(store) : folders.make('projects', this.#project, store);
  }
}
