// For tests: a real agent in a real workspace, whose model does what each test says.
import { execFileSync } from 'node:child_process';
import { lstatSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { bash, newPlace, testAgent, type Place } from './support.ts';
import type { ScriptedReply } from '../src/testing/script.ts';
import { scriptedModel, type ScriptedModel } from '../src/testing/scripted-model.ts';
import type { Agent } from '../src/runtime/agent.ts';
import type { AgentOptions } from '../src/runtime/options.ts';
import { defaultStore } from '../src/runtime/places.ts';
import type { TurnResult } from '../src/runtime/runner.ts';
import type { Session } from '../src/runtime/session.ts';
import { undoSession, type SessionPlace, type UndoOptions, type UndoResult } from '../src/runtime/undo/api.ts';

/** A command, a reply, or a function that runs while the model thinks and gives one of those. */
type Step = string | Exclude<ScriptedReply, string> | (() => Step | Promise<Step>);

export interface Project extends Place {
  at: SessionPlace;
  agent: Agent;
  session: Session;
  model: ScriptedModel;
  /** Runs a command as the user. */
  sh(command: string): string;
  read(path: string): string;
  /** One turn of these steps, and a last one that says so. */
  turn(...steps: Step[]): Promise<TurnResult>;
  undo(options?: UndoOptions): Promise<UndoResult>;
}

export const GIT: string = 'git -c user.name=T -c user.email=t@example.com';

/** Every path with its mode and bytes. */
export function contentOf(folder: string): Record<string, string> {
  const all: Record<string, string> = {};
  function add(path: string): void {
    const full = Buffer.from(join(Buffer.from(folder).toString('latin1'), path), 'latin1');
    const stats = lstatSync(full);
    const bytes = stats.isSymbolicLink()
      ? readlinkSync(full, 'latin1')
      : stats.isFile() && readFileSync(full, 'latin1');
    all[path] = `${stats.mode.toString(8)} ${bytes}`;
    if (stats.isDirectory()) for (const name of readdirSync(full, 'latin1')) add(join(path, name));
  }
  add('.');
  return all;
}

export async function project(setUp: string, options: AgentOptions = {}, place: Place = newPlace()): Promise<Project> {
  const { workspace, dataDir, env } = place;
  const sh = (command: string): string =>
    execFileSync('bash', ['-ec', command], { cwd: workspace, env, encoding: 'utf8', stdio: 'pipe' });
  sh(setUp);
  const queue: Step[] = [];
  const reply = async (step: Step | undefined): Promise<ScriptedReply> =>
    typeof step === 'function' ? reply(await step()) : typeof step === 'string' ? bash(step) : (step ?? 'Done.');
  const model = scriptedModel(() => reply(queue.shift()));
  const store = options.store ?? defaultStore(dataDir);
  onTestFinished(() => store.close());
  const agent = testAgent({ model, workspace, dataDir, store, disable: ['verification'], ...options }, place);
  const session = await agent.session();
  const at = { store, dataDir, id: session.id, env };
  return {
    ...place,
    at,
    agent,
    session,
    model,
    sh,
    read: (path) => readFileSync(join(workspace, path), 'utf8'),
    turn: (...steps) => (queue.push(...steps), session.run('Go.')),
    undo: (given) => undoSession(at, given),
  };
}
