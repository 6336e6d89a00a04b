import { expect, test } from 'vitest';
import { repair, withoutTrailingCommas } from './repair.ts';

const schema = {
  type: 'object',
  required: ['path'],
  properties: {
    path: { type: 'string' },
    limit: { type: 'integer' },
    all: { type: 'boolean' },
    note: { type: ['string', 'null'] },
    items: { type: 'array', items: { type: 'object', properties: { n: { type: 'number' } } } },
  },
};

test.each([
  [
    { limit: '5', all: 'true' },
    { limit: 5, all: true },
  ],
  [{ items: '[{"n": "1.5"}]' }, { items: [{ n: 1.5 }] }],
  [{ file_path: 'a' }, { path: 'a' }],
  [{ limit: null, note: null }, { note: null }],
])('mends %j', (given, mended) => {
  expect(repair(given, schema, { file_path: 'path' })).toEqual(mended);
});

test.each([
  { path: '5' },
  { path: null },
  { limit: 'five' },
  { limit: '12345678901234567890' },
  { items: '[{"n": 1' },
  { file_path: 'a', path: 'b' },
  { unknown: null, constructor: '1' },
])('leaves %j for the schema to judge', (given) => {
  expect(repair(given, schema, { file_path: 'path' })).toEqual(given);
});

test('drops a trailing comma outside strings, and completes nothing', () => {
  const parse = (malformed) => withoutTrailingCommas({ type: 'call', input: {}, malformed });
  expect(parse('{"a": ["x,]", "\\",}",], }').input).toEqual({ a: ['x,]', '",}'] });
  const cut = `{"a": "${'say \\"hi\\" '.repeat(100_000)}`;
  for (const broken of ['{"a": 1', '[1]', '{"a": 1}{"a": 2}', '{"id": 12345678901234567890,}', cut])
    expect(parse(broken).malformed).toBe(broken);
});
