import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { Mask } from './mask.ts';

const SECRET = 'ab/ab+c"d-ababc';
const masked = (...chunks: string[]) =>
  text(Readable.from(chunks.map((chunk) => Buffer.from(chunk))).pipe(new Mask([SECRET]).stream()));

test('a secret is overwritten wherever the chunks are cut', async () => {
  const whole = `ab/${SECRET}${SECRET}ab`;
  const expected = `ab/${'*'.repeat(2 * SECRET.length)}ab`;
  for (let at = 0; at <= whole.length; at++) expect(await masked(whole.slice(0, at), whole.slice(at))).toBe(expected);
  expect(await masked(...whole.split(''))).toBe(expected);
});

test('its JSON, URL and Base64 spellings are overwritten too', async () => {
  expect(await masked(JSON.stringify(SECRET))).toMatch(/^"\*+"$/);
  expect(await masked(JSON.stringify(SECRET).replaceAll('/', '\\/'))).toMatch(/^"\*+"$/);
  expect(await masked(encodeURIComponent(SECRET))).toMatch(/^\*+$/);
  for (const user of ['u:', 'us:', 'use:'])
    expect(await masked(btoa(`${user}${SECRET}`))).toMatch(/^[^*]{3,6}\*{19,20}[^*]{0,4}$/);
});

test('what cannot begin a secret is not held back', () => {
  const stream = new Mask([SECRET]).stream();
  stream.write('data: 1\n\n');
  expect(String(stream.read())).toBe('data: 1\n\n');
});
