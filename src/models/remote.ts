import { HamesError } from '../protocol/errors.ts';
import type { Usage } from '../protocol/messages.ts';
import { CATALOGUE, type CatalogueEntry } from './catalogue.ts';
import { endpointOf, isPrivate, type Endpoint, type EndpointOptions, type Provider } from './endpoint.ts';
import type { Model, ModelEvent } from './model.ts';
import { costOf, type Price } from './price.ts';

/** A server on the user's own hardware can read a long prompt for many minutes before its first token. */
const PRIVATE_IDLE_SECONDS = 1800;

/** What is left out comes from the catalogue, where it knows the id. */
export interface ModelOptions extends EndpointOptions {
  id: string;
  price?: Price;
  contextWindow?: number;
  maxOutputTokens?: number;
  idleSeconds?: number;
  /** More request headers, such as a gateway asks for. */
  headers?: Record<string, string>;
}

/** One model at one endpoint. */
export interface Target extends Endpoint, Pick<ModelOptions, 'id' | 'maxOutputTokens' | 'headers'> {
  name: string;
  known: CatalogueEntry | undefined;
  price: Price | undefined;
  contextWindow: number | undefined;
  idleSeconds: number | undefined;
}

export function targetOf(provider: Provider, options: ModelOptions): Target {
  const id = options.id.trim();
  if (!id) throw new HamesError('unknown_model', `The model has no id. Name it as ${provider.name}/ID.`);
  const name = `${provider.name}/${id}`;
  const known = CATALOGUE.get(name);
  const endpoint = endpointOf(provider, options);
  return {
    ...endpoint,
    id,
    name,
    known,
    price: options.price ?? known?.price,
    contextWindow: options.contextWindow ?? known?.contextWindow,
    maxOutputTokens: options.maxOutputTokens,
    idleSeconds: options.idleSeconds ?? (isPrivate(endpoint.base) ? PRIVATE_IDLE_SECONDS : undefined),
    headers: options.headers,
  };
}

/** A model whose protocol code is loaded by its first call. */
export function remoteModel(target: Target, load: () => Promise<Model['stream']>): Model {
  let loading: Promise<Model['stream']> | undefined;
  let loaded: Model['stream'] | undefined;
  async function* first(...given: Parameters<Model['stream']>): AsyncGenerator<ModelEvent> {
    loaded = await (loading ??= load());
    yield* loaded(...given);
  }
  return {
    name: target.name,
    contextWindow: target.contextWindow,
    idleSeconds: target.idleSeconds,
    secrets: [target.key, target.base.password, ...credentialsIn(target.headers)].filter((secret): secret is string =>
      Boolean(secret),
    ),
    cost: (usage: Usage): number | null => costOf(usage, target.price),
    stream: (...given: Parameters<Model['stream']>): AsyncIterable<ModelEvent> => (loaded ?? first)(...given),
  };
}

function credentialsIn(headers: Record<string, string> = {}): string[] {
  return Object.entries(headers).flatMap(([name, value]) =>
    /auth|key|token|secret/i.test(name) ? [value.replace(/^\w+ /, '')] : [],
  );
}
