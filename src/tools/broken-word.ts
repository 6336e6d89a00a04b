// Redaction finds only whole secrets, so text that is cut before it loses the word that the cut went through.

/** What passwords are made of. So is minified code, which is why only so much of it goes. */
const PASSWORD = { character: /[^\s"'`\u0080-\uFFFC]/, most: 128 };
/** What keys and tokens are made of. */
const KEY = { character: /[\w+/=.~%-]/, most: 8192 };

function wordLength(characterAt: (distance: number) => string): number {
  let length = 0;
  for (const { character, most } of [PASSWORD, KEY]) {
    while (length < most && character.test(characterAt(length))) length++;
  }
  return length;
}

/** Text that was cut at its start or its end, less the word at that edge. */
export function withoutBrokenWord(text: string, edge: 'start' | 'end'): string {
  if (edge === 'start') return text.slice(wordLength((distance) => text.charAt(distance)));
  return text.slice(0, text.length - wordLength((distance) => text.charAt(text.length - 1 - distance)));
}
