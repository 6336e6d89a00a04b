import { HamesError } from '../protocol/errors.ts';
import { ANTHROPIC, anthropicModel } from './anthropic/model.ts';
import { chatModel, OPENAI } from './chat/model.ts';
import { keyVariableOf, variable, type Provider } from './endpoint.ts';
import type { Model } from './model.ts';
import type { ModelOptions } from './remote.ts';
import { didYouMean } from './suggest.ts';

export { anthropicModel, type AnthropicOptions } from './anthropic/model.ts';
export { chatModel } from './chat/model.ts';
export type { Price } from './price.ts';
export type { ModelOptions } from './remote.ts';

interface Choice {
  provider: Provider;
  create: (options: ModelOptions) => Model;
  defaultId: string;
}

/** In order of preference. */
const CHOICES: readonly Choice[] = [
  { provider: ANTHROPIC, create: anthropicModel, defaultId: 'claude-sonnet-5-6' },
  // Chat Completions refuses tools unless reasoning is off, and later models cannot switch it off.
  { provider: OPENAI, create: chatModel, defaultId: 'gpt-6-sol' },
];

const OTHER_KEY_VARIABLES = `
  AI_GATEWAY_API_KEY ANTHROPIC_FOUNDRY_API_KEY ANTHROPIC_OAUTH_TOKEN AWS_BEARER_TOKEN_BEDROCK AZURE_OPENAI_API_KEY
  CEREBRAS_API_KEY CLAUDE_CODE_OAUTH_TOKEN COHERE_API_KEY DASHSCOPE_API_KEY DEEPSEEK_API_KEY FIREWORKS_API_KEY
  GEMINI_API_KEY GOOGLE_API_KEY GOOGLE_CLOUD_API_KEY GROQ_API_KEY HF_TOKEN KIMI_API_KEY MINIMAX_API_KEY MISTRAL_API_KEY
  MOONSHOT_API_KEY NVIDIA_API_KEY OLLAMA_API_KEY OPENAI_ADMIN_KEY OPENROUTER_API_KEY TOGETHER_API_KEY XAI_API_KEY
  ZAI_API_KEY`
  .trim()
  .split(/\s+/);

/** A key decides before a base URL does. */
function configured(env: NodeJS.ProcessEnv): Choice | undefined {
  return (
    CHOICES.find(({ provider }) => keyVariableOf(provider, env)) ??
    CHOICES.find(({ provider }) => variable(env, provider.baseURLVariable))
  );
}

function defaultModel(env: NodeJS.ProcessEnv): Model {
  const choice = configured(env);
  if (!choice) {
    throw new HamesError(
      'missing_key',
      'No model is configured. Set ANTHROPIC_API_KEY or OPENAI_API_KEY; for a compatible server, set OPENAI_BASE_URL and pass --model openai/ID.',
    );
  }
  if (choice.provider === OPENAI && !keyVariableOf(OPENAI, env)) {
    throw new HamesError(
      'unknown_model',
      'OPENAI_BASE_URL is set, but no model is named. Pass --model openai/ID, with an id that the server knows.',
    );
  }
  return choice.create({ id: choice.defaultId, env });
}

/** The model called `provider/id`, or without a name the one that `env` has a key for. Contacts nothing. */
export function resolveModel(name: string | undefined, env: NodeJS.ProcessEnv): Model {
  if (name === undefined) return defaultModel(env);
  const [prefix = '', ...rest] = name.trim().split('/');
  const choice = CHOICES.find(({ provider }) => provider.name === prefix.toLowerCase());
  if (choice) return choice.create({ id: rest.join('/'), env });
  const advice =
    didYouMean(rest.at(-1) ?? prefix) ||
    ` For a model on a compatible server, set OPENAI_BASE_URL and use openai/${name.trim() || 'ID'}.`;
  throw new HamesError('unknown_model', `"${name}" is not a model name: use anthropic/ID or openai/ID.${advice}`);
}

/** Whether `env` holds a key or a base URL for any provider. */
export function hasConfiguredModel(env: NodeJS.ProcessEnv): boolean {
  return configured(env) !== undefined;
}

/** The values of all well-known model key variables that are set, whichever model is in use. */
export function providerSecrets(env: NodeJS.ProcessEnv): string[] {
  const names = [...CHOICES.flatMap(({ provider }) => provider.keyVariables), ...OTHER_KEY_VARIABLES];
  return [...new Set(names.flatMap((name) => variable(env, name) ?? []))];
}
