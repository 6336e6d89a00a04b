import { Stream, type ServerSentEvent } from '@anthropic-ai/sdk/core/streaming';
import type { Model } from '../model.ts';
import type { Target } from '../remote.ts';
import { streamOver, urlOf } from '../wire/exchange.ts';
import { MessagesReader } from './reply.ts';
import { encoder } from './request.ts';

export function adapter(target: Target, appendsTools: boolean): Model['stream'] {
  return streamOver(
    {
      url: urlOf(target.base, '/v1/messages'),
      encode: encoder(target, appendsTools),
      decode: (response: Response): AsyncIterable<ServerSentEvent> => Stream.rawEvents(response),
      reader: (): MessagesReader => new MessagesReader(target),
    },
    target,
  );
}
