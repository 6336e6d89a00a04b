import { existsSync, globSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';

const root = dirname(import.meta.dirname);

function linksIn(page) {
  const links = readFileSync(join(root, page), 'utf8').matchAll(/\[([^\]]+)\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g);
  return [...links].map(([, text, path, anchor]) => ({
    text,
    anchor,
    file: join(root, path ? join(dirname(page), path) : page),
  }));
}

function anchorsOf(file) {
  const headings = readFileSync(file, 'utf8').match(/(?<=^#+ ).+/gm);
  return headings.map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

test.each(globSync(['*.md', 'docs/*.md'], { cwd: root }))('every link in %s leads somewhere', (page) => {
  expect(
    linksIn(page).filter(({ file, anchor }) => !existsSync(file) || (anchor && !anchorsOf(file).includes(anchor))),
  ).toEqual([]);
});

test('each claim about security names a test that exists', () => {
  const claims = linksIn('docs/security.md').filter(({ file }) => file.endsWith('.ts'));
  expect(claims.length).toBeGreaterThan(40);
  expect(claims.filter(({ text, file }) => !readFileSync(file, 'utf8').includes(text))).toEqual([]);
});
