import { distance } from 'fastest-levenshtein';
import { CATALOGUE } from './catalogue.ts';

/** A sentence, after a space, that offers the catalogue's names nearest to `id`; empty if none is near. */
export function didYouMean(id: string): string {
  const typed = id.toLowerCase();
  const near = [...CATALOGUE.keys()]
    .map((name) => {
      const known = name.slice(name.indexOf('/') + 1);
      const edits = distance(typed, known);
      return { name, edits: edits > 0 && known.includes(typed) ? 1 : edits };
    })
    .filter(({ edits }) => edits <= typed.length / 3)
    // Among equals, the later name is the newer model.
    .sort((a, b) => a.edits - b.edits || b.name.localeCompare(a.name));
  const names = near.slice(0, near[0]?.edits === 0 ? 1 : 3).map(({ name }) => name);
  return names.length > 0 ? ` Did you mean ${names.join(' or ')}?` : '';
}
