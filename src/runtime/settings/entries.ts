// From one settings file to its values, each with its line. A fault stops the run, unless to pass over it only tightens.
import { distance } from 'fastest-levenshtein';
import { getNodeValue, type Node } from 'jsonc-parser';
import { isOneSlipApart } from '../../extensions/permissions/rule.ts';
import { messageOf } from '../../protocol/errors.ts';
import type { Json, JsonObject } from '../../protocol/messages.ts';
import { type Document, invalid, readDocument } from './jsonc.ts';
import { SCHEMA, type Shape } from './schema.ts';
import type { Source } from './sources.ts';
import { checkText } from './syntax.ts';

/** One value, one item of a list, one hook or one MCP server. */
export interface Entry {
  /** Such as `permissions.deny` or `hooks.Stop`. */
  key: string;
  value: Json;
  /** `FILE:LINE`. */
  place: string;
  source: Source;
}

interface Field {
  name: string;
  node: Node;
}

const { permissions, hooks, disableAllHooks } = SCHEMA.properties!;
const CLAUDE: Shape = { type: 'object', properties: { permissions, hooks, disableAllHooks } as Record<string, Shape> };
const MCP: Shape = { type: 'object', properties: { mcpServers: { type: 'object' } } };
/** In Claude Code's files other keys are passed over, but not a slip for one of these. */
const GUARDS = ['permissions', 'deny', 'ask', 'defaultMode', 'hooks', 'PreToolUse', 'matcher'];
/** These only loosen, and Claude Code adds to them by itself, so in its files a faulty item is passed over. */
const GRANTS = ['permissions.allow', 'permissions.additionalDirectories'];
const TYPE_NAMES = {
  object: 'an object',
  array: 'a list',
  string: 'text',
  number: 'a number',
  boolean: 'true or false',
};

function fieldsOf(node: Node): Field[] {
  return node.children!.map(({ children }) => ({ name: children![0]!.value as string, node: children![1]! }));
}

function nearest(name: string, known: readonly string[]): string | undefined {
  const typed = name.trim().toLowerCase();
  if (known.includes('deny') && /^(?:den[iy]|disallow)/.test(typed)) return 'deny';
  const isNear = (each: string): boolean =>
    isOneSlipApart(typed, each) || (each.length > 5 && distance(typed, each) <= 2);
  return known.find((each) => isNear(each.toLowerCase()));
}

interface Contents {
  entries: Entry[];
  /** The hooks that hames cannot run. */
  ignored: string[];
  /** The faults that were passed over. */
  warnings: string[];
}

class Reader implements Contents {
  readonly entries: Entry[] = [];
  readonly ignored: string[] = [];
  readonly warnings: string[] = [];
  readonly #source: Source;
  readonly #document: Document;

  constructor(source: Source) {
    const { tree } = (this.#document = readDocument(source.path));
    this.#source = source;
    if (!tree) return;
    this.#validate(tree, { hames: SCHEMA, claude: CLAUDE, mcp: MCP }[source.format], '');
    this.#collect(tree, '');
  }

  #fail(node: Node, problem: string): never {
    throw invalid(this.#document.place(node.offset), problem);
  }

  /** Checks a value against its part of the schema, and takes out of the tree what is to be passed over. */
  #validate(node: Node, given: Shape, key: string): void {
    const choices = given.anyOf ?? [given];
    const shape = choices.find(({ type }) => type === node.type);
    if (!shape)
      this.#fail(node, `${key || 'The whole'} must be ${choices.map(({ type }) => TYPE_NAMES[type!]).join(' or ')}.`);
    if (shape.properties) return this.#validateFields(node, shape, key);
    const { items } = shape;
    if (items) Object.assign(node, { children: node.children!.filter((item) => this.#keeps(item, items, key)) });
    if (node.children) return;
    const text = String(node.value);
    if (shape.enum && !shape.enum.includes(text))
      this.#fail(node, `${key} cannot be ${JSON.stringify(text)}. Use one of ${shape.enum.join(', ')}.`);
    if (text.length < (shape.minLength ?? 0)) this.#fail(node, `${key} holds empty text. Fill it in, or remove it.`);
    if (shape.exclusiveMinimum !== undefined && Number(text) <= shape.exclusiveMinimum)
      this.#fail(node, `${key} must be above ${shape.exclusiveMinimum}.`);
    if (text.includes('\0')) this.#fail(node, `${key} holds a NUL character. Remove it.`);
    try {
      checkText(key, text);
    } catch (error) {
      this.#fail(node, messageOf(error));
    }
  }

  /** Checks an item of a list. False if it is to be passed over. */
  #keeps(item: Node, shape: Shape, key: string): boolean {
    if (this.#isOtherHook(item, key)) return false;
    try {
      this.#validate(item, shape, key);
      return true;
    } catch (error) {
      if (this.#source.format !== 'claude' || !GRANTS.includes(key) || item.type !== 'string') throw error;
      this.warnings.push(`${messageOf(error)} Until then it allows nothing.`);
      return false;
    }
  }

  #validateFields(object: Node, { properties = {}, required = [] }: Shape, key: string): void {
    const seen = new Set<string>();
    const kept: Node[] = [];
    for (const { name, node } of fieldsOf(object)) {
      const inner = key ? `${key}.${name}` : name;
      if (!Object.hasOwn(properties, name)) {
        this.#unknown(node.parent!, name, key, Object.keys(properties));
        continue;
      }
      if (seen.has(name) && this.#source.format === 'hames')
        this.#fail(node.parent!, `${inner} is given twice. Join the two.`);
      seen.add(name);
      kept.push(node.parent!);
      this.#validate(node, properties[name]!, inner);
    }
    Object.assign(object, { children: kept });
    const missing = required.find((name) => !seen.has(name));
    if (missing) this.#fail(object, `This part of ${key} needs "${missing}".`);
  }

  #unknown(node: Node, name: string, key: string, known: string[]): void {
    const { format } = this.#source;
    const problem = `There is no setting ${JSON.stringify(name)}${key && ` in ${key}`}.`;
    const meant = nearest(name, format === 'hames' ? known : known.filter((each) => GUARDS.includes(each)));
    if (meant) this.#fail(node, `${problem} Did you mean "${meant}"?`);
    if (key === '' && (name === 'deny' || name === 'ask')) this.#fail(node, `${problem} It belongs in "permissions".`);
    if (format === 'hames') this.#fail(node, `${problem} Use one of ${known.join(', ')}.`);
    if (key === 'hooks') this.ignored.push(`${name} (${this.#document.place(node.offset)})`);
  }

  #isOtherHook(item: Node, key: string): boolean {
    if (this.#source.format !== 'claude' || !key.endsWith('.hooks') || item.type !== 'object') return false;
    const type: unknown = fieldsOf(item).findLast(({ name }) => name === 'type')?.node.value;
    if (typeof type !== 'string' || type === 'command') return false;
    this.ignored.push(`type ${type} (${this.#document.place(item.offset)})`);
    return true;
  }

  /** A key that Claude Code's file repeats is met twice, so neither list is lost. */
  #collect(node: Node, key: string, group: JsonObject = {}): void {
    const add = (value: Json): void =>
      void this.entries.push({ key, value, place: this.#document.place(node.offset), source: this.#source });
    if (node.type === 'array') {
      for (const item of node.children!) this.#collect(item, key, group);
    } else if (key.startsWith('hooks.')) {
      const fields = fieldsOf(node);
      const lists = fields.filter(({ name }) => name === 'hooks');
      const matcher = fields.findLast(({ name }) => name === 'matcher')?.node.value as string | undefined;
      for (const list of lists) this.#collect(list.node, key, matcher ? { matcher } : {});
      if (lists.length === 0) add({ ...group, ...(getNodeValue(node) as JsonObject), type: undefined });
    } else if (node.type === 'object' && key !== 'sandbox' && !key.startsWith('mcpServers.')) {
      for (const field of fieldsOf(node)) this.#collect(field.node, key ? `${key}.${field.name}` : field.name);
    } else if (key !== '$schema') {
      const value = structuredClone(getNodeValue(node) as Json);
      add(key === 'permissions.defaultMode' && value === 'default' ? 'ask' : value);
    }
  }
}

export function readEntries(source: Source): Contents {
  try {
    return new Reader(source);
  } catch (error) {
    if (source.format !== 'mcp') throw error;
    return { entries: [], ignored: [], warnings: [`${messageOf(error)} Until then it is passed over.`] };
  }
}
