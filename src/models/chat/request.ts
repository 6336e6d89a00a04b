import type {
  ChatCompletionContentPart,
  ChatCompletionCreateParamsStreaming,
  ChatCompletionMessageParam as WireMessage,
  ChatCompletionMessageToolCall,
  ChatCompletionTool,
} from 'openai/resources/chat/completions';
import type {
  AssistantMessage,
  CallBlock,
  CallResult,
  JsonObject,
  Message,
  Part,
  ToolDefinition,
  UserMessage,
} from '../../protocol/messages.ts';
import { isBlank, textOf } from '../../protocol/text.ts';
import type { ModelRequest } from '../model.ts';
import type { Target } from '../remote.ts';
import type { Encoded } from '../wire/exchange.ts';
import { replayableName, transcriber } from '../wire/transcript.ts';

const BODY_END = Buffer.from(']}');
/** Stands between two user messages, because strict chat templates want the roles to alternate. */
const FILLER: AssistantMessage = { role: 'assistant', model: '', content: [{ type: 'text', text: '(no reply)' }] };
/** These refuse an assistant message without `reasoning_content`, even where there was no reasoning. */
const WANTS_REASONING = /^api\.(deepseek\.com|moonshot\.(ai|cn))$/;

function partOf(part: Part): ChatCompletionContentPart {
  if (part.type === 'text') return { type: 'text', text: part.text };
  return { type: 'image_url', image_url: { url: `data:${part.mediaType};base64,${part.data}` } };
}

function resultOf({ callId, content }: CallResult): WireMessage {
  const text = content.map((part) => (part.type === 'text' ? part.text : '(image below)')).join('\n');
  return { role: 'tool', tool_call_id: callId, content: text };
}

function imagesOf({ callId, content }: CallResult): Part[] {
  const images = content.filter((part) => part.type === 'image');
  return images.length > 0 ? [{ type: 'text', text: `From the result of ${callId}:` }, ...images] : [];
}

/** Only a user message can hold images, and nothing may come between the results, so their images follow them. */
function userMessages({ results, content }: UserMessage): WireMessage[] {
  const parts = [...results.flatMap(imagesOf), ...content];
  const messages = results.map(resultOf);
  if (parts.length === 0) return messages;
  const plain = parts.every((part) => part.type === 'text');
  return [...messages, { role: 'user', content: plain ? textOf(parts) : parts.map(partOf) }];
}

function callOf({ id, name, input, replay }: CallBlock, own: boolean): ChatCompletionMessageToolCall {
  // Malformed arguments go back as `{}`, because servers parse the history and fail on them.
  const call = { name: replayableName(name), arguments: JSON.stringify(input) };
  return { ...(own && replay), id, type: 'function', function: call };
}

function reasoningOf({ content }: AssistantMessage): JsonObject {
  const fields: JsonObject = {};
  for (const block of content) {
    if (block.type !== 'thinking') continue;
    const { field, details } = block.replay ?? {};
    if (typeof field === 'string') fields[field] = block.text;
    if (details) fields.reasoning_details = details;
  }
  return fields;
}

function toolOf({ name, description, inputSchema }: ToolDefinition): ChatCompletionTool {
  // OpenAI refuses an object schema that lists no properties.
  const parameters = { ...inputSchema, properties: inputSchema.properties ?? {} };
  return { type: 'function', function: { name, description, parameters } };
}

/** The same for every request of a conversation, so that they reach the same cache. */
function cacheKey({ system, messages }: ModelRequest): string {
  return process.getBuiltinModule('node:crypto').hash('md5', JSON.stringify([system, messages[0]]));
}

/** Added tools join the list at the top, which changes the prefix. */
export function encoder(target: Target): (request: ModelRequest) => Encoded {
  const { id, key, known, official, maxOutputTokens } = target;
  const headers = key ? { authorization: `Bearer ${key}` } : {};
  const always = WANTS_REASONING.test(target.base.hostname) && { reasoning_content: '' };

  function assistantMessage(message: AssistantMessage): WireMessage {
    // One provider name covers many servers here, so only the very same model gets its own fields back.
    const own = message.model === target.name;
    const calls = message.content.filter((block) => block.type === 'call');
    return {
      role: 'assistant',
      content: textOf(message.content) || null,
      ...always,
      ...(own && reasoningOf(message)),
      ...(calls.length > 0 && { tool_calls: calls.map((call) => callOf(call, own)) }),
    };
  }

  const transcribe = transcriber({
    head(request: ModelRequest, added: readonly ToolDefinition[]): string {
      const tools = [...request.tools, ...added].map(toolOf);
      const params: ChatCompletionCreateParamsStreaming = {
        model: id,
        stream: true,
        stream_options: { include_usage: true },
        // Without a limit each server uses its own, and a guess could be more than its window has left.
        [official || known ? 'max_completion_tokens' : 'max_tokens']: maxOutputTokens,
        ...(official && { prompt_cache_key: cacheKey(request) }),
        // OpenAI's models refuse tools on this protocol unless their reasoning is off.
        ...(tools.length > 0 && { ...(known?.effortNone && { reasoning_effort: 'none' }), tools }),
        messages: isBlank(request.system) ? [] : [{ role: 'system', content: request.system }],
      };
      return JSON.stringify(params).slice(0, -BODY_END.length) + (params.messages.length > 0 ? ',' : '');
    },
    message(message: Message, index: number, messages: readonly Message[]): string {
      if (message.role === 'tools') return '';
      const wire = message.role === 'user' ? userMessages(message) : [assistantMessage(message)];
      if (index > 0 && message.role === 'user' && messages[index - 1]?.role !== 'assistant') {
        wire.unshift(assistantMessage(FILLER));
      }
      return (index > 0 ? ',' : '') + JSON.stringify(wire).slice(1, -1);
    },
  });

  return (request: ModelRequest): Encoded => {
    const transcript = transcribe(request);
    return { headers, body: [transcript.head, transcript.bytes(), BODY_END] };
  };
}
