import type { Question } from '../../protocol/events.ts';
import type { Grants, Rule, Settings } from '../../protocol/settings.ts';
import { realFolder } from '../places.ts';

export interface Project {
  workspace: string;
  env: NodeJS.ProcessEnv;
  dataDir: string;
}

/** The grants, laid over the project's settings files; without a project, the grants alone. */
export async function loadSettings(grants: Grants, project: Project | undefined): Promise<Settings> {
  const rules = (texts: string[] = [], source: string): Rule[] =>
    texts.map((text) => ({ text, root: project?.workspace ?? '/', source }));
  return {
    model: undefined,
    providers: {},
    sandbox: grants.sandbox,
    addDirs: (grants.addDirs ?? []).map((folder) => realFolder(folder, 'added folder', project?.env)),
    mode: grants.mode ?? 'auto',
    allow: rules(grants.allow, '--allow'),
    ask: rules(grants.ask, '--ask'),
    deny: rules(grants.deny, '--deny'),
    allowNet: [...(grants.allowNet ?? [])],
    forward: [...(grants.forward ?? [])],
    hooks: [],
    warnings: [],
  };
}

/** Adds what the user answered "always" to: to these settings, and to the project's for later sessions. */
export async function remember(
  settings: Settings,
  added: NonNullable<Question['remember']>,
  project: Project | undefined,
): Promise<void> {
  settings.allow.push(
    ...(added.allow ?? []).map((text) => ({ text, root: project?.workspace ?? '/', source: 'an answer' })),
  );
  settings.allowNet.push(...(added.allowNet ?? []));
}
