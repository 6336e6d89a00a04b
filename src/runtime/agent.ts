import { randomBytes } from 'node:crypto';
import { resolve } from 'node:path';
import { redactor } from '../harness/redact.ts';
import type { Model } from '../models/model.ts';
import { providerSecrets, resolveModel } from '../models/resolve.ts';
import { HamesError } from '../protocol/errors.ts';
import { bubblewrapSandbox } from '../sandbox/bubblewrap.ts';
import { noSandbox } from '../sandbox/none.ts';
import type { SandboxFactory } from '../sandbox/sandbox.ts';
import type { SessionInfo } from '../session/store.ts';
import { extensionsFor } from './extensions.ts';
import type { AgentOptions, TurnOptions } from './options.ts';
import { defaultDataDir, defaultStore, findSession, realFolder } from './places.ts';
import { Session, type TurnResult } from './session.ts';

export interface Agent extends AsyncDisposable {
  /** Runs one turn in a new session, and closes that. `result.sessionId` opens it again. */
  run<Output = unknown>(prompt: string, options?: TurnOptions<Output>): Promise<TurnResult<Output>>;
  /** A new session, or the one with this id. */
  session(id?: string): Promise<Session>;
  /** The sessions of this agent's workspace, or without one all sessions; latest first. */
  sessions(options?: { limit?: number }): Promise<SessionInfo[]>;
  /** Closes every open session, and the store unless it was passed in. */
  close(): Promise<void>;
}

export const SANDBOXES: Readonly<Record<'bubblewrap' | 'none', SandboxFactory>> = {
  bubblewrap: bubblewrapSandbox,
  none: noSandbox,
};

function sandboxFactory({ sandbox = 'bubblewrap' }: AgentOptions): SandboxFactory {
  if (typeof sandbox === 'function') return sandbox;
  if (Object.hasOwn(SANDBOXES, sandbox)) return SANDBOXES[sandbox];
  throw new HamesError(
    'invalid_option',
    `There is no sandbox called ${sandbox}. Use ${Object.keys(SANDBOXES).join(' or ')}.`,
  );
}

/**
 * The whole harness: a model, a durable log and, with a workspace, a sandbox and tools to work there. Nothing is
 * started or written until a turn needs it.
 *
 * @example
 * const agent = createAgent({ model: 'anthropic/claude-sonnet-5-6', workspace: '.' });
 * const { text, stopReason, usage } = await agent.run('Sort the invoices by month.');
 * await agent.close();
 */
export function createAgent(options: AgentOptions = {}): Agent {
  const env = options.env ?? process.env;
  const workspace = options.workspace === undefined ? undefined : realFolder(options.workspace, 'workspace', env);
  const addDirs = (options.addDirs ?? []).map((folder) => realFolder(folder, 'added folder', env));
  const given = typeof options.model === 'string' ? resolveModel(options.model, env) : options.model;
  const secrets = [...providerSecrets(env), ...(given?.secrets ?? []), ...(options.secrets ?? [])];
  const dataDir = resolve(options.dataDir ?? defaultDataDir(env));
  const newSandbox = sandboxFactory(options);
  const store = options.store ?? defaultStore(dataDir);
  const shared = { options, store, extensions: extensionsFor(options, env), redact: redactor(secrets) };
  const models = new Map<string | undefined, Model>();
  const open = new Map<string, Session>();
  let closing: Promise<void> | undefined;

  function modelFor(logged: string | undefined): Model {
    if (!given && !models.has(logged)) models.set(logged, resolveModel(logged, env));
    return given ?? models.get(logged)!;
  }

  async function session(wanted?: string): Promise<Session> {
    const info = wanted === undefined || open.has(wanted) ? undefined : await findSession(store, wanted);
    if (closing) throw new HamesError('closed', 'This agent was closed. Create a new one.');
    if (info && info.workspace !== (workspace ?? null)) {
      const place = info.workspace === null ? 'no workspace' : `the workspace ${info.workspace}`;
      throw new HamesError(
        'invalid_option',
        `Session ${info.id} has ${place}. Open it with an agent that has the same.`,
      );
    }
    const id = info?.id ?? wanted ?? randomBytes(8).toString('hex');
    if (!open.has(id)) {
      const model = modelFor(info?.model ?? undefined);
      const sandbox =
        workspace === undefined ? undefined : newSandbox({ workspace, sessionId: id, addDirs, env, secrets, dataDir });
      open.set(id, new Session({ ...shared, id, model, sandbox, onClose: () => open.delete(id) }));
    }
    return open.get(id)!;
  }

  async function closeAll(): Promise<void> {
    await Promise.all([...open.values()].map((each) => each.close()));
    if (!options.store) await store.close();
  }

  const close = (): Promise<void> => (closing ??= closeAll());
  return {
    session,
    async run<Output>(prompt: string, turnOptions?: TurnOptions<Output>): Promise<TurnResult<Output>> {
      const fresh = await session();
      try {
        return await fresh.run(prompt, turnOptions);
      } finally {
        await fresh.close();
      }
    },
    sessions: ({ limit } = {}) => store.list({ workspace, limit }),
    close,
    [Symbol.asyncDispose]: close,
  };
}
