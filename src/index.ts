import './protocol/node-version.ts';

export { type ErrorCode, HamesError } from './protocol/errors.ts';
export type * from './protocol/events.ts';
export type * from './protocol/messages.ts';
export type * from './protocol/settings.ts';
export { textOf } from './protocol/text.ts';
export { VERSION } from './protocol/version.ts';
export * from './runtime/index.ts';
