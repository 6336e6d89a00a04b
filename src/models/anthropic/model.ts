import type { Provider } from '../endpoint.ts';
import type { Model } from '../model.ts';
import { remoteModel, targetOf, type ModelOptions } from '../remote.ts';

export const ANTHROPIC: Provider = {
  name: 'anthropic',
  baseURL: 'https://api.anthropic.com',
  baseURLVariable: 'ANTHROPIC_BASE_URL',
  keyVariables: ['ANTHROPIC_API_KEY', 'ANTHROPIC_AUTH_TOKEN'],
};

/** Only Anthropic's own service is asked to stream long arguments; elsewhere they may come whole, after a silence. */
const GATEWAY_IDLE_SECONDS = 900;

export interface AnthropicOptions extends ModelOptions {
  /** By default, whether the catalogue says so and the server is Anthropic's own. */
  appendsTools?: boolean;
}

/**
 * A model that speaks Anthropic's Messages protocol.
 *
 * @example
 * const model = anthropicModel({ id: 'claude-sonnet-5-6', apiKey });
 */
export function anthropicModel(options: AnthropicOptions): Model {
  const target = targetOf(ANTHROPIC, options);
  if (!target.official) target.idleSeconds ??= GATEWAY_IDLE_SECONDS;
  const appendsTools = options.appendsTools ?? (target.official && target.known?.appendsTools === true);
  const load = async (): Promise<Model['stream']> => (await import('./adapter.ts')).adapter(target, appendsTools);
  return { ...remoteModel(target, load), appendsTools };
}
