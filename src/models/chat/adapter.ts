import type { OpenAI } from 'openai/client';
import { Stream } from 'openai/core/streaming';
import type { Model } from '../model.ts';
import type { Target } from '../remote.ts';
import { streamOver, urlOf } from '../wire/exchange.ts';
import { ChatReader, type ChatEvent } from './reply.ts';
import { encoder } from './request.ts';

/** Without a client, the SDK's decoder writes to the console. */
const SILENT = { logLevel: 'off' } as OpenAI;

export function adapter(target: Target): Model['stream'] {
  return streamOver(
    {
      url: urlOf(target.base, '/chat/completions'),
      encode: encoder(target),
      decode: (response: Response): AsyncIterable<ChatEvent> =>
        Stream.fromSSEResponse<ChatEvent>(response, new AbortController(), SILENT, true, 'events'),
      reader: (): ChatReader => new ChatReader(target),
    },
    target,
  );
}
