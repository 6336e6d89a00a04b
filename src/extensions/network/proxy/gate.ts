import type { Duplex } from 'node:stream';
import type { Grant, Target } from '../grants.ts';

/** A request that would carry a credential and may change something. */
export interface Write {
  target: Target;
  /** Method and URL, and for a push the refs. */
  title: string;
  detail?: string;
  /** Equal for two writes that do the same. */
  key: string;
  /** Aborted once the command no longer waits for it. */
  signal: AbortSignal;
}

/** Ends a request with 403. Its message says what to grant. */
export class Refusal extends Error {}

/** What the proxy asks of its session, and tells it. */
export interface Gate {
  grants(): readonly Grant[];
  /** Rejects with a `Refusal` unless commands may reach the target. */
  admit(target: Target): Promise<void>;
  /** A connection to the commands' own server, if the target means one. */
  inside(target: Target): Promise<Duplex | undefined>;
  /** Rejects with a `Refusal` unless the write may leave. */
  permit(write: Write): Promise<void>;
  reached(target: Target): void;
  /** Many clients hide the proxy's answer, so it is also told this way. */
  failed(text: string, isRefusal: boolean): void;
}
