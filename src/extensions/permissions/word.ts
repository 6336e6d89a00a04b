import { posix } from 'node:path';
import type { Word as WordNode, WordPart } from 'unbash';

/** Stands for text that is only known at run time. No command can hold it. */
export const HOLE = '\0';

export interface Word {
  /** As it was written. */
  raw: string;
  /** As the program gets it, with holes. */
  text: string;
  /** It may become several words: names of files, or anything at all. */
  spreads?: 'names' | 'anything';
}

/** Any number of arguments that another program supplies. */
export const SUPPLIED: Word = { raw: HOLE, text: HOLE, spreads: 'anything' };

export function isKnown(word: Word): boolean {
  return !word.text.includes(HOLE);
}

/** The name of a command's program, without its folder. */
export function programOf(words: readonly Word[]): string {
  return posix.basename(words[0]?.text ?? '');
}

export function operandsOf(words: readonly Word[]): Word[] {
  const end = words.findIndex(({ text }) => text === '--');
  return words.filter(({ text }, at) => at > 0 && ((end > 0 && at > end) || !/^-./s.test(text)));
}

export function wordOf(node: Pick<WordNode, 'text' | 'value' | 'parts'>): Word {
  const word: Word = { raw: node.text, text: '' };
  const textOf = (part: WordPart, quoted: boolean): string => {
    switch (part.type) {
      case 'Literal':
      case 'SingleQuoted':
      case 'AnsiCQuoted':
        return part.value;
      case 'DoubleQuoted':
      case 'LocaleString':
        return part.parts.map((inner) => textOf(inner, true)).join('');
      case 'Glob':
      case 'ExtendedGlob':
        word.spreads ??= 'names';
        return HOLE;
      case 'ProcessSubstitution':
        return `/dev/fd/${HOLE}`;
      case 'BraceExpansion':
        // Each of its words starts as the whole does.
        word.spreads ??= 'names';
        return HOLE;
      default:
        if (!quoted || /^\$(@|\{.*@)/s.test(part.text)) word.spreads = 'anything';
        return HOLE;
    }
  };
  word.text = node.parts?.map((part) => textOf(part, false)).join('') ?? node.value;
  return word;
}
