import type { Call, Extension } from '../harness/extension.ts';
import { REDACTED } from '../harness/redact.ts';

const REFUSAL =
  `Nothing ran: ${REDACTED} only stands for a secret, and writing it would destroy the real one. ` +
  'Edit the text around it, or have a command read the value from where it is.';

/** Keeps a model that saw a redacted text from passing the mark on in place of the secret. */
export const redactionMark: Extension = {
  name: 'redaction-mark',
  attach: () => ({
    beforeTool: ({ tool, input }: Call): { refuse: string } | undefined =>
      !tool.readOnly && JSON.stringify(input).includes(REDACTED) ? { refuse: REFUSAL } : undefined,
  }),
};
