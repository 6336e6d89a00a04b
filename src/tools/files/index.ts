// This file is on the start-up path, so it holds only definitions. Each tool's code loads on first use.
import type { Extension, Hooks, SessionContext } from '../../harness/extension.ts';
import type { Tool, ToolContext, ToolOutput } from '../../harness/tool.ts';
import type { EventOf, SessionEvent } from '../../protocol/events.ts';
import type { JsonObject } from '../../protocol/messages.ts';
import type { FileContext } from './locate.ts';

type Definition = Omit<Tool, 'run'>;
type Run = (input: never, context: FileContext) => Promise<ToolOutput>;

const TEXT = { type: 'string' };
const PATH_ALIASES = { file_path: 'path', filePath: 'path', filename: 'path', file: 'path' };
const SEARCH_ALIASES = { ...PATH_ALIASES, directory: 'path', dir: 'path' };

function object(properties: JsonObject, required: string[]): JsonObject {
  return { type: 'object', properties, required, additionalProperties: false };
}

const READ: Definition = {
  name: 'read',
  description:
    'Read a file as numbered lines (up to 2000 a page, from line `offset`), view an image, or list a folder.',
  input: object({ path: TEXT, offset: { type: 'integer', minimum: 0 }, limit: { type: 'integer', minimum: 1 } }, [
    'path',
  ]),
  aliases: { ...PATH_ALIASES, start_line: 'offset' },
  readOnly: true,
};

const WRITE: Definition = {
  name: 'write',
  description:
    'Create a file, with its folders, or replace all of one that you have read. For part of a file, use edit.',
  input: object({ path: TEXT, content: TEXT }, ['path', 'content']),
  aliases: { ...PATH_ALIASES, contents: 'content', file_text: 'content', text: 'content' },
};

const EDIT: Definition = {
  name: 'edit',
  description:
    'Replace text in a file. Copy old_string exactly, without line numbers, and with enough context to match one ' +
    'place; or set replace_all to change every match.',
  input: object({ path: TEXT, old_string: TEXT, new_string: TEXT, replace_all: { type: 'boolean' } }, [
    'path',
    'old_string',
    'new_string',
  ]),
  aliases: {
    ...PATH_ALIASES,
    old_str: 'old_string',
    old_text: 'old_string',
    oldString: 'old_string',
    oldText: 'old_string',
    new_str: 'new_string',
    new_text: 'new_string',
    newString: 'new_string',
    newText: 'new_string',
    replaceAll: 'replace_all',
  },
};

const GREP: Definition = {
  name: 'grep',
  description:
    'Search a file or folder by ripgrep regex, skipping what .gitignore lists. Gives up to 100 path:line:text, ' +
    'with `context` lines around each.',
  input: object({ pattern: TEXT, path: TEXT, glob: TEXT, context: { type: 'integer', minimum: 0 } }, ['pattern']),
  aliases: { ...SEARCH_ALIASES, regex: 'pattern', query: 'pattern', include: 'glob', '-C': 'context' },
  readOnly: true,
};

const GLOB: Definition = {
  name: 'glob',
  description: 'Find up to 200 files by a pattern such as src/**/*.ts, skipping what .gitignore lists.',
  input: object({ pattern: TEXT, path: TEXT }, ['pattern']),
  aliases: { ...SEARCH_ALIASES, glob: 'pattern' },
  readOnly: true,
};

function attach(session: SessionContext): Hooks {
  const seen = new Map<string, string>();
  const tool = (definition: Definition, load: () => Promise<Run>): Tool => ({
    ...definition,
    keepsWording: true,
    async run(input: unknown, { sandbox, signal, sessionId, callId }: ToolContext): Promise<ToolOutput> {
      if (!sandbox) throw new Error('This agent has no workspace, so it has no files.');
      return (await load())(input as never, { sandbox, signal, seen, key: `${sessionId} ${callId}` });
    },
  });
  const tools = [
    tool(READ, async (): Promise<Run> => (await import('./read.ts')).read),
    tool(WRITE, async (): Promise<Run> => (await import('./write.ts')).write),
    tool(EDIT, async (): Promise<Run> => (await import('./edit.ts')).edit),
    tool(GREP, async (): Promise<Run> => (await import('./grep.ts')).grep),
    tool(GLOB, async (): Promise<Run> => (await import('./glob.ts')).glob),
  ];
  return {
    tools: (): Tool[] => tools,
    onEvent(event: SessionEvent): void {
      if (event.type !== 'tool_result' || !tools.some(({ name }) => name === event.name)) return;
      const { path, hash, unseen } = event.data ?? {};
      // An edit to a file whose other content the model has not seen is no licence to overwrite it.
      if (typeof path === 'string' && typeof hash === 'string' && !unseen) seen.set(path, hash);
    },
    async onUnknownOutcome({ name, input, callId }: EventOf<'tool_call'>): Promise<void> {
      if ((name !== WRITE.name && name !== EDIT.name) || !session.sandbox || typeof input.path !== 'string') return;
      const { tidy } = await import('./change.ts');
      await tidy(session.sandbox, input.path, `${session.id} ${callId}`);
    },
  };
}

/** `read`, `write`, `edit`, `grep` and `glob`. */
export const fileTools: Extension = { name: 'files', attach };
