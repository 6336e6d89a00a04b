import type { CallBlock, Json, JsonObject } from '../../protocol/messages.ts';
import { parseArguments, parseObject } from '../json.ts';

/** A piece of a call, as loosely as servers really send it. */
export interface CallFragment {
  index?: number | null;
  id?: string | null;
  type?: string;
  function?: { name?: string | null; arguments?: Json } | null;
}

interface Draft {
  id: string;
  name: string;
  arguments: string;
  /** Fields that this protocol does not define, such as a signature. */
  extra: JsonObject;
  /** It began with the id and name of the call before it, so without arguments it was only an echo. */
  echo: boolean;
}

function isWhole(draft: Draft): boolean {
  return draft.arguments.trimEnd().endsWith('}') && parseObject(draft.arguments) !== undefined;
}

/** An index cannot be trusted: servers leave it out, or number every call 0. Others repeat the id and name. */
function beginsAnother(draft: Draft, id: string, name: string): boolean {
  const otherId = id !== '' && draft.id !== '' && id !== draft.id;
  if (name && draft.name) return otherId || name !== draft.name || isWhole(draft);
  return otherId && isWhole(draft);
}

/** Keeps the calls of one reply apart while their fragments arrive. */
export class Calls {
  readonly #drafts: Draft[] = [];
  readonly #byIndex = new Map<number, Draft>();

  /** Returns the name of the call that grew. */
  add({ index, id, type: _type, function: call, ...extra }: CallFragment): string {
    const draft = this.#draftFor(index ?? undefined, id ?? '', call?.name ?? '');
    const piece = call?.arguments ?? '';
    draft.id ||= id ?? '';
    draft.name ||= call?.name ?? '';
    draft.arguments += typeof piece === 'string' ? piece : JSON.stringify(piece);
    for (const [key, value] of Object.entries(extra as JsonObject)) if (value !== null) draft.extra[key] = value;
    return draft.name;
  }

  /** With `cut`, the output limit fell in the last call, and in any other that is not whole. */
  blocks(cut: boolean): CallBlock[] {
    return this.#drafts
      .filter((draft) => draft.arguments || (draft.name && !draft.echo))
      .map((draft, position, all): CallBlock => {
        const parsed = parseArguments(draft.arguments);
        return {
          type: 'call',
          id: draft.id,
          name: draft.name,
          ...parsed,
          ...(cut && (position === all.length - 1 || parsed.malformed !== undefined) && { cut: true }),
          ...(Object.keys(draft.extra).length > 0 && { replay: draft.extra }),
        };
      });
  }

  #draftFor(index: number | undefined, id: string, name: string): Draft {
    let draft = index === undefined ? this.#drafts.at(-1) : this.#byIndex.get(index);
    // Where the index tells nothing, an id still says which of several open calls goes on.
    if (draft && id && draft.id !== id) draft = this.#drafts.findLast((it) => it.id === id && !isWhole(it)) ?? draft;
    if (!draft || beginsAnother(draft, id, name)) {
      const echo = draft?.name === name && (!id || draft.id === id);
      this.#drafts.push((draft = { id, name, arguments: '', extra: {}, echo }));
    }
    if (index !== undefined) this.#byIndex.set(index, draft);
    return draft;
  }
}
