import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { contentOf, project } from '../../../test/undo-support.ts';
import { LIMITS } from '../../extensions/checkpoints/limits.ts';
import { diffSession } from './api.ts';

const KEY = `sk-ant-api03-${'Zq7x'.repeat(12)}`;
const TOKEN = 'q8Zr2LmX9vTb4KpW7sNd';

test('gives a patch that git applies byte for byte, and never shows a secret', async () => {
  const p =
    await project(`seq 20 >text; printf 'a\\r\\nb' >crlf; printf '\\xe9\\n' >latin; touch gone mode; echo x >kind
    ln -s text link; head -c 200 /dev/urandom >binary; printf 'API_TOKEN=${TOKEN}\\n' >.env; echo ${KEY} >'my key'; cp -a . ../copy`);
  await p.turn(`sed -i '2d;19s/$/!/' text; printf '\\r\\nc' >>crlf; printf '\\xe8\\n' >>latin; rm gone kind; chmod +x mode
    ln -sf crlf link; ln -s text kind; head -c 99 /dev/urandom >>binary; cp .env leak; echo A=1 | tee -a .env 'my key'
    mkdir d; touch d/empty; echo x | tee $'d/\\xff"\\n' 'd/é è'`);
  const { patch, text } = await diffSession(p.at);
  writeFileSync(join(p.root, 'patch'), patch);
  p.sh('cd ../copy; git apply ../patch');
  expect(contentOf(join(p.root, 'copy'))).toEqual(contentOf(p.workspace));
  for (const shown of [text, patch.toString()]) expect(shown).not.toMatch(new RegExp(`${KEY}|${TOKEN}`));
  expect(text).toContain('+19!');
});

test("leaves out the user's edits between turns, and what was undone", async () => {
  const p = await project('seq 30 >a');
  await p.turn('sed -i s/^1$/first/ a');
  p.sh('sed -i s/^15$/mine/ a; touch mine');
  await p.turn('sed -i s/^30$/last/ a');
  await p.turn('touch undone');
  await p.undo();
  const { changes, text } = await diffSession(p.at);
  expect(changes).toEqual([{ path: 'a', kind: 'modified' }]);
  expect(text.match(/^[+-]\w+/gm)).toEqual(['-1', '+first', '-30', '+last']);
});

test('a bulky change is refused as a patch, and undone without a preview', async () => {
  const { patchBytes } = LIMITS;
  onTestFinished(() => void (LIMITS.patchBytes = patchBytes));
  LIMITS.patchBytes = 1_000_000;
  const p = await project('echo "seq 300000 >data" >make');
  await p.turn('sh make');
  await expect(diffSession(p.at).then(() => {})).rejects.toThrow('too large for a patch');
  const [{ uncertain, diff }] = (await p.undo()).files;
  expect([uncertain, diff?.length]).toEqual([true, undefined]);
});
