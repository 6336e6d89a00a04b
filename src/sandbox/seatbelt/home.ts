import { dirname, join, relative } from 'node:path';
import type { Mount } from '../mounts.ts';
import { within } from '../paths.ts';
import type { Plan } from '../plan.ts';
import { quote } from '../run.ts';

/**
 * Bash text that puts the plan's settings into the private home, and links to what shows of the real one, since programs
 * look for their toolchains below `$HOME`. It runs inside the sandbox, where no link that a command left can mislead it.
 */
export function furnishingScript({ mounts, home }: Plan, privateHome: string): string {
  const isShown = (mount: Mount | undefined): boolean =>
    mount !== undefined &&
    mount.path !== home &&
    within(mount.path, home) &&
    mount.kind !== 'hidden' &&
    mount.kind !== 'private';
  const isCovered = (mount: Mount): boolean => {
    const around = mounts.around(mount);
    return around !== undefined && within(around.path, home) && (isShown(around) || isCovered(around));
  };
  const lines = mounts
    .list()
    .filter((mount) => isShown(mount) && !isCovered(mount))
    .map((mount) => {
      const path = join(privateHome, relative(home, mount.path));
      const [word, folder] = [quote(path), quote(dirname(path))];
      const hasFolder = `{ [[ -d ${folder} ]] || mkdir -p ${folder}; }`;
      return mount.kind === 'file'
        ? `${hasFolder} && rm -f ${word} && printf %s ${quote(mount.text)} >${word}`
        : `[[ -e ${word} || -L ${word} ]] || { ${hasFolder} && ln -s ${quote(mount.path)} ${word}; }`;
    });
  return ['PATH=/usr/bin:/bin:$PATH', ...lines].join('\n');
}
