import { MODES } from './syntax.ts';

/** The part of JSON Schema that `validate` knows. */
export type Shape = {
  $schema?: string;
  title?: string;
  description?: string;
  type?: 'object' | 'array' | 'string' | 'number' | 'boolean';
  enum?: string[];
  minLength?: number;
  exclusiveMinimum?: number;
  items?: Shape;
  properties?: Record<string, Shape>;
  required?: string[];
  additionalProperties?: false;
  /** Each is of another type. */
  anyOf?: Shape[];
};

const TEXT: Shape = { type: 'string', minLength: 1 };

function object(properties: Record<string, Shape>, more: Shape = {}): Shape {
  return { type: 'object', ...more, properties, additionalProperties: false };
}

function list(description: string, items: Shape = TEXT): Shape {
  return { type: 'array', description, items };
}

const HOOK = object(
  {
    type: { type: 'string', enum: ['command'] },
    command: { ...TEXT, description: 'A bash command; with args, a program.' },
    args: list('Arguments for the program, passed without a shell.', { type: 'string' }),
    timeout: { type: 'number', exclusiveMinimum: 0, description: 'Seconds.' },
    if: { ...TEXT, description: 'A permission rule. The hook runs only for calls that it matches.' },
    async: { type: 'boolean', description: 'Runs in the background, and decides nothing.' },
  },
  { required: ['type', 'command'] },
);

const GROUP = object(
  {
    matcher: { type: 'string', description: 'Names separated by | or a comma, or a regular expression.' },
    hooks: list('They run in parallel.', HOOK),
  },
  { required: ['hooks'] },
);

const PROVIDER = object({ baseURL: { ...TEXT, description: "The provider's address. Its variable beats this." } });

/** The JSON Schema of hames's settings files, which they are checked against. */
export const SCHEMA: Shape = object(
  {
    $schema: { type: 'string' },
    model: { ...TEXT, description: 'provider/id, for new sessions.' },
    providers: object({ anthropic: PROVIDER, openai: PROVIDER }),
    sandbox: {
      description: 'Where commands run: a kind of sandbox, or a command that gives a remote shell.',
      anyOf: [
        { type: 'string', enum: ['bubblewrap', 'seatbelt', 'none'] },
        object({ shell: TEXT, folder: TEXT }, { required: ['shell'] }),
      ],
    },
    permissions: object({
      allow: list('Rules for calls that run without asking, such as Bash(git push *).'),
      ask: list('Rules for calls that ask first. They beat allow rules.'),
      deny: list('Rules for calls that never run. They beat all others.'),
      defaultMode: {
        type: 'string',
        description: 'When a call that no rule covers asks. default means ask.',
        enum: [...MODES, 'default'],
      },
      additionalDirectories: list('More folders that the agent may write.'),
    }),
    network: object({
      allow: list('HOST[:PORT] that commands may reach.'),
      forward: list("[HOST_PORT:]PORT of the sandbox to open on the host's loopback.", {
        anyOf: [TEXT, { type: 'number' }],
      }),
    }),
    hooks: object({
      PreToolUse: list('Before a call.', GROUP),
      PostToolUse: list('After a call that succeeded.', GROUP),
      PostToolUseFailure: list('After a call that failed.', GROUP),
      PermissionRequest: list('When a call asks.', GROUP),
      Notification: list('When the user is asked anything.', GROUP),
      UserPromptSubmit: list('Before a prompt is logged.', GROUP),
      Stop: list('When the model stops.', GROUP),
      SessionStart: list("Before a process's first turn.", GROUP),
      SessionEnd: list('When the session is closed.', GROUP),
      PreCompact: list('Before the conversation is compacted.', GROUP),
    }),
    disableAllHooks: { type: 'boolean', description: 'No command hook runs.' },
  },
  { $schema: 'https://json-schema.org/draft/2020-12/schema', title: 'hames settings' },
);
