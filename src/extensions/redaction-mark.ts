import type { Call, Extension } from '../harness/extension.ts';
import { REDACTED } from '../harness/redact.ts';

const WRITTEN_FIELD: Record<string, string> = { write: 'content', edit: 'new_string' };

/** Keeps a model that read a redacted file from writing the mark back over the real secret. */
export const redactionMark: Extension = {
  name: 'redaction-mark',
  attach: () => ({
    beforeTool({ tool, input }: Call): { refuse: string } | undefined {
      const written = input[WRITTEN_FIELD[tool.name] ?? ''];
      if (typeof written !== 'string' || !written.includes(REDACTED)) return undefined;
      return { refuse: `Nothing was written: ${REDACTED} only stands for a secret. Use edit on the text around it.` };
    },
  }),
};
