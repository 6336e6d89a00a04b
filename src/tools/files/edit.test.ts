import { chmodSync, lstatSync, statSync, symlinkSync } from 'node:fs';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { planEdit } from './edit.ts';
import { Fixture } from './fixture.ts';
import { byteString, findMatches } from './match.ts';

const plan = (file, old_string, new_string, replace_all = false) =>
  planEdit({ label: 'f', bytes: Buffer.from(file) }, { old_string, new_string, replace_all }, false);
const edited = (...args) => plan(...args).bytes.toString();
const latin1 = (text) => Buffer.from(text, 'latin1');
const utf16 = (text) => Buffer.from(`\uFEFF${text}`, 'utf16le');

describe('matching and splicing', () => {
  test.each([
    ['CRLF', 'a\r\nb\r\nc\r\n', 'a\nb\n', 'a\nx\ny\n', 'a\r\nx\r\ny\r\nc\r\n'],
    ['lines added to one CRLF line', 'a\r\nb', 'b', 'b\nc', 'a\r\nb\r\nc'],
    ['mixed endings in the context', 'a\r\nb\nc\r\nd\n', 'a\nb\nc\nd\n', 'a\nB\nc\nd\n', 'a\r\nB\nc\r\nd\n'],
    ['mixed endings after an insertion', 'a\r\nb\nc\r\n', 'a\nb\nc\n', 'a\nx\nb\nc\n', 'a\r\nx\nb\nc\r\n'],
    ['a match that begins with a line ending', 'a\r\nb\r\n', '\nb', '', 'a\r\n'],
    ['CRLF text for an LF file', 'a\nb\n', 'a\r\nb', 'a\r\nc', 'a\nc\n'],
    ['a CRLF that is meant', 'a\nb\n', 'a', 'a\r\nx', 'a\r\nx\nb\n'],
    ['a byte order mark', '\uFEFFa\nb\n', 'a\n', 'x\n', '\uFEFFx\nb\n'],
    ['a copied byte order mark', '\uFEFFa\n', '\uFEFFa', 'x', '\uFEFFx\n'],
    ['no final newline', 'a\nb', 'b\n', 'x\n', 'a\nx'],
    ['lines after a last one without a newline', 'a\r\nb', 'b\n', 'b\nc\n', 'a\r\nb\r\nc'],
    ['replacement patterns', 'a b c', 'b', "$& $$ $' $` $1 \\1 $(x)", "a $& $$ $' $` $1 \\1 $(x) c"],
    ['regex syntax', 'axb a.b', 'a.b', 'c', 'axb c'],
    ['trailing whitespace in the file', 'z \na  \nb\t\nc \n', 'a\nb\nc', 'a\nB\nc', 'z \na  \nB\nc \n'],
    ['trailing whitespace in the text', 'letter\nlet\n', 'let ', 'var', 'letter\nvar\n'],
    ['curly quotes', '“a”\n‘b’ — 1\n“c”\n', `'b' - 1\n"c"`, 'b\n"c"', '“a”\nb\n“c”\n'],
    ['straight quotes', 'say "a"\n', 'say “a”', 'say b', 'say b\n'],
    ['a no-break space', 'é\u00A0= 1 é', 'é = 1', 'x', 'x é'],
    ['an exact match beside a loose one', '“a”\n"a"\n', '"a"', 'b', '“a”\nb\n'],
    [
      'too little indentation',
      '\tif a:\n\n\t\tb\nc\n',
      'if a:\n\n\tb',
      'if a:\n\n\tx\ny',
      '\tif a:\n\n\t\tx\n\ty\nc\n',
    ],
    [
      'too much indentation',
      '\uFEFFif a:\r\n  b\r\n',
      '  if a:\n    b\n',
      '  if c:\n    b\n',
      '\uFEFFif c:\r\n  b\r\n',
    ],
    ['spaces for a tab', 'f {\n\ta\n\tb\n}\n', '    a\n    b\n', '    a\n    c\n', 'f {\n\ta\n\tc\n}\n'],
  ])('%s', (_, file, oldText, newText, expected) => {
    expect(edited(file, oldText, newText)).toBe(expected);
  });

  test.each([
    ['several matches', 'a\nb\na\n', 'a', /2 places in f \(lines 1, 3\).*replace_all/],
    ['overlapping matches', 'aaa', 'aa', /2 places in f \(line 1\)/],
    ['very many matches', 'a\n'.repeat(999), 'a', /20 or more places/],
    ['several loose matches', '“a”\n„a”\n', '"a"', /2 places.*typographic/],
    ['several shifted matches', ' a\n b\n  a\n  b\n', 'a\nb', /2 places.*indentation/],
    [
      'spaces for tabs at two depths',
      '\tif a:\n\t\tb\n',
      '    if a:\n        b',
      /file: {2}"\\tif a:"\nyours: " {4}if a:"/,
    ],
    ['an uneven shift', '  one\n  two\n', 'one\n two', /not in f/],
    ['a shift on part of a line', '  one\n  two three\n', 'one\ntwo', /not in f/],
    ['a replacement that the shift does not fit', 'a\nb\n', '  a\n  b', /does not fit/],
    ['blanks that are not there', 'a\nb\n', ' \n', /not in f/],
    ['line numbers', 'one\ntwo\n', '1\tone\n2\ttwo', /line numbers/],
    ['an empty file', '', 'a', /Nothing in the file is close/],
    [
      'a near miss',
      'x\nconst total = 10;\n',
      'const totl = 10;',
      /2\tconst total = 10;\nThe first difference is in line 2/,
    ],
    [
      'a different middle',
      'x\nbegin\nreal\nfinish\n',
      'begin\nguess\nfinish',
      /line 3:\nfile: {2}"real"\nyours: "guess"/,
    ],
  ])('refuses %s', (_, file, oldText, message) => {
    expect(() => plan(file, oldText, 'new')).toThrow(message);
  });

  test('replace_all takes only exact matches, each with its own line ending', () => {
    expect(edited('"a"\r\n“a”\n"a"\n', '"a"', 'b\nc', true)).toBe('b\r\nc\r\n“a”\nb\nc\n');
    expect(plan('aaaaa\naa', 'aa', 'b', true).report).toBe('Edited f: 3 replacements in lines 1-2.');
    expect(() => plan('“a”', '"a"', 'b', true)).toThrow(/not in f/);
    expect(() => plan('a'.repeat(1e5), 'a', 'b'.repeat(1e5), true)).toThrow(/limit of 32 MB/);
  });

  test('reports the new lines and the fallback', () => {
    expect(plan('a\nb \nc\n', 'b\nc\n', 'x\ny\nz\n').report).toBe(
      'Edited f: lines 2-4. It matched only after ignoring trailing whitespace.',
    );
  });

  test('keeps bytes that are not UTF-8, and mixes no UTF-8 into another encoding', () => {
    const file = latin1('caf\xE9\nx = 1\n');
    expect(plan(file, 'x = 1', 'x = 2').bytes).toEqual(latin1('caf\xE9\nx = 2\n'));
    expect(() => plan(file, 'x = 1', 'x = é')).toThrow(/not UTF-8/);
    expect(() => plan(file, 'caf\uFFFD', 'tea')).toThrow(/U\+FFFD stands for/);
    const damaged = (text) => Buffer.concat([Buffer.from(text), latin1('\xFF')]);
    expect(plan(damaged('né'), 'né', 'née').bytes).toEqual(damaged('née'));
  });

  test('edits UTF-16 as UTF-16', () => {
    expect(plan(utf16('é\r\nb\r\n'), 'b\n', '😀\n').bytes).toEqual(utf16('é\r\n😀\r\n'));
    expect(plan(utf16('a b').swap16(), 'b', 'c').bytes).toEqual(utf16('a c').swap16());
    expect(() => plan(utf16('a \uD800'), 'a', 'b')).toThrow(/malformed UTF-16LE/);
  });

  test('copes with long runs of blanks and with endless repeats', () => {
    expect(() => plan(`${' '.repeat(2e6)}x`, 'absent', 'b')).toThrow(/not in f/);
    expect(() => plan(' a\n'.repeat(2e5), `${'a\n'.repeat(2000)} a\n`, 'b')).toThrow(/not in f/);
  });

  test('an edit changes no byte outside its match', async () => {
    const noise = fc
      .array(fc.constantFrom('a', 'b', ' ', '\t', '\n', '\r\n', '\r', '\xE9', '\xE2\x80\x9C', '\xC2\xA0', '\0'))
      .map((parts) => parts.join(''));
    const line = fc.record({
      indent: fc.constantFrom('', ' ', '\t'),
      quote: fc.constantFrom('"', '“'),
      trailing: fc.constantFrom('', ' \t'),
      ending: fc.constantFrom('\n', '\r\n'),
    });
    const lines = fc.array(line, { minLength: 1, maxLength: 4 });
    const shift = fc.constantFrom('', '  ');
    await fc.assert(
      fc.property(noise, lines, shift, noise, fc.nat(), (before, block, extra, after, pick) => {
        const changed = pick % block.length;
        const inFile = block.map((l, i) => `${extra}${l.indent}${l.quote}line${i}${l.trailing}${l.ending}`);
        const sent = (word) => block.map((l, i) => `${l.indent}"${i === changed ? word : 'line'}${i}\n`).join('');
        const head = `${before}\n${byteString(inFile.slice(0, changed).join(''))}`;
        const tail = byteString(inFile.slice(changed + 1).join('')) + after;
        const result = byteString(
          plan(latin1(head + byteString(inFile[changed]) + tail), sent('line'), sent('LINE')).bytes,
        );
        const { indent, ending } = block[changed];
        expect(result).toBe(`${head}${extra}${indent}"LINE${changed}${ending}${tail}`);
      }),
      { numRuns: 2000 },
    );
  });

  test('whatever matches, only the matched bytes go', async () => {
    const text = (maxLength) =>
      fc
        .array(fc.constantFrom('a', 'b', ' ', '\t', '\n', '\r\n', '"', '“'), { minLength: 1, maxLength })
        .map((p) => p.join(''));
    const essence = (bytes) => bytes.toString().replace(/\s/g, '').replaceAll('“', '"');
    await fc.assert(
      fc.property(text(12), text(4), (file, wanted) => {
        const bytes = Buffer.from(file);
        const { matches } = findMatches(byteString(file), byteString(wanted), 'loose');
        fc.pre(matches.length === 1);
        const [{ start, end }] = matches;
        expect(essence(bytes.subarray(start, end))).toBe(essence(wanted));
        expect(plan(file, wanted, '').bytes).toEqual(Buffer.concat([bytes.subarray(0, start), bytes.subarray(end)]));
      }),
      { numRuns: 2000 },
    );
  });
});

describe('in the sandbox', () => {
  const edit = (f, old_string, new_string, path = 'a.txt') => f.text('edit', { path, old_string, new_string });

  test('every byte value survives the trip', async () => {
    const all = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte)).toString('latin1');
    const f = new Fixture({ 'a.txt': latin1(`${all}\r\nx = 1\r\n${all}`) });
    expect(await edit(f, 'x = 1\n', "x = '$&'\n")).toBe('Edited a.txt: line 3.');
    expect(f.get('a.txt', 'latin1')).toBe(`${all}\r\nx = '$&'\r\n${all}`);
  });

  test('a link stays, its target changes, and the mode is kept', async () => {
    const f = new Fixture({ 'bin/run': 'echo 1\n' });
    chmodSync(f.path('bin/run'), 0o755);
    symlinkSync('bin/run', f.path('link'));
    const { text, data } = await f.call('edit', { path: 'link', old_string: '1', new_string: '2' });
    expect(text).toBe('Edited link (which leads to bin/run): line 1.');
    expect(data).toMatchObject({ path: f.path('bin/run'), wrote: true });
    expect(lstatSync(f.path('link')).isSymbolicLink()).toBe(true);
    expect([f.get('bin/run'), statSync(f.path('bin/run')).mode & 0o777, f.names('bin')]).toEqual([
      'echo 2\n',
      0o755,
      ['run'],
    ]);
  });

  test('pointless edits are refused', async () => {
    const f = new Fixture({ 'a.txt': 'a\r\n' });
    expect(await edit(f, '', 'x')).toMatch(/^ERROR: old_string is empty.*use write/);
    expect(await edit(f, 'a', 'a')).toMatch(/^ERROR: .*the same/);
    expect(await edit(f, 'a\r\n', 'a\n')).toMatch(/^ERROR: .*keeps a file's line endings/);
    expect(await edit(f, 'a', '\uD83D')).toMatch(/^ERROR: .*surrogate/);
    expect(await edit(f, 'a', 'b', 'b.txt')).toBe('ERROR: b.txt does not exist. Similar names: a.txt');
    expect(f.get('a.txt')).toBe('a\r\n');
  });

  test('a file that changed since it was read takes only an exact match, and stays closed to write', async () => {
    const f = new Fixture({ 'a.txt': '“a”\nb\n' });
    await f.call('read', { path: 'a.txt' });
    f.put({ 'a.txt': '“a”\nb\nmine\n' });
    expect(await edit(f, '"a"', 'x')).toMatch(/^ERROR: .*changed since you read it, so only an exact match/);
    expect(await edit(f, 'b', 'c')).toMatch(/^Edited.*changed since you read it/);
    expect(await f.text('write', { path: 'a.txt', content: 'x' })).toMatch(/^ERROR: .*changed since you read it/);
    await f.call('read', { path: 'a.txt' });
    expect(await edit(f, '"a"', 'x')).toMatch(/^Edited/);
    expect(await edit(f, 'c', 'd')).toBe('Edited a.txt: line 2.');
    expect(f.get('a.txt')).toBe('x\nd\nmine\n');
  });

  test('a save in the middle of an edit is kept', async () => {
    const f = new Fixture({ 'a.txt': 'a\n' });
    f.before('mv -f', () => f.put({ 'a.txt': 'a\nmine\n' }));
    expect(await edit(f, 'a', 'b')).toMatch(/^Edited/);
    expect([f.get('a.txt'), f.names()]).toEqual(['b\nmine\n', ['a.txt']]);
  });

  test('parallel edits of one file all land', async () => {
    const words = Array.from({ length: 8 }, (_, index) => `word${index}`);
    const f = new Fixture({ 'a.txt': words.join('\n') });
    await f.call('read', { path: 'a.txt' });
    await Promise.all(words.map((word) => edit(f, word, word.toUpperCase())));
    expect(f.get('a.txt')).toBe(words.join('\n').toUpperCase());
  });
});
