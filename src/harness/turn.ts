import type { Model } from '../models/model.ts';
import type { Limits } from '../protocol/events.ts';
import type { SessionContext } from './extension.ts';

export interface Turn extends SessionContext {
  readonly model: Model;
  readonly limits: Limits;
  readonly signal: AbortSignal;
}
