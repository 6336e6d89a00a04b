export type ErrorCode =
  /** An option, flag or input is wrong. */
  | 'invalid_option'
  | 'missing_key'
  | 'unknown_model'
  | 'prompt_too_large'
  /** A hook refused the prompt. */
  | 'prompt_refused'
  /** A settings file or a rule does not parse. */
  | 'invalid_settings'
  | 'session_not_found'
  /** Another writer holds the session, or took it over. */
  | 'session_busy'
  /** The log cannot be read or written. */
  | 'store_failed'
  | 'model_failed'
  /** No sandbox can start, so nothing ran. */
  | 'sandbox_unavailable'
  /** The sandbox went away under a command; the next command gets a new one. */
  | 'sandbox_died'
  | 'workspace_missing'
  | 'closed';

/** A failure that the user can mend. The message is whole without a stack trace, and names the fix. */
export class HamesError extends Error {
  override name = 'HamesError';
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
