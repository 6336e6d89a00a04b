import type { Provider } from '../endpoint.ts';
import type { Model } from '../model.ts';
import { remoteModel, targetOf, type ModelOptions } from '../remote.ts';

export const OPENAI: Provider = {
  name: 'openai',
  baseURL: 'https://api.openai.com/v1',
  baseURLVariable: 'OPENAI_BASE_URL',
  keyVariables: ['OPENAI_API_KEY'],
};

/**
 * A model that speaks Chat Completions, at OpenAI or any compatible server.
 *
 * @example
 * const model = chatModel({ id: 'qwen3', baseURL: 'http://localhost:11434/v1' });
 */
export function chatModel(options: ModelOptions): Model {
  const target = targetOf(OPENAI, options);
  return remoteModel(target, async (): Promise<Model['stream']> => (await import('./adapter.ts')).adapter(target));
}
