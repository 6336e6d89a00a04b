// `node bench/checkpoints.ts [FILES:MODEL_MS …]`: what checkpoints add to a run, against `disable: ['checkpoints']`.
import { execFileSync } from 'node:child_process';
import { globSync, mkdirSync, mkdtempSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createAgent } from '../src/index.ts';
import { scriptedModel, type ScriptedReply } from '../src/testing/scripted-model.ts';

const CASES = ['20:0', '20:300', '20000:300', '200000:300'];
const FILES_A_FOLDER = 20;
const ROUNDS = 3;

/** Milliseconds that the model did not account for. */
interface Times {
  firstRequest: number;
  firstWrite: number;
  step: number;
  slowStep: number;
  end: number;
}

function quantile(values: readonly number[], share: number = 0.5): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length * share)]!;
}

/** Source-like files of about 2 KB, no two alike. Returns their size. */
function fill(workspace: string, files: number): number {
  let bytes = 0;
  for (let n = 0; n < files; n++) {
    const index = Math.floor(n / FILES_A_FOLDER);
    const folder = join(workspace, `part${Math.floor(index / 50)}`, `module${index}`);
    if (n % FILES_A_FOLDER === 0) mkdirSync(folder, { recursive: true });
    const line = (at: number): string =>
      `export const value${at} = compute(${n}, '${Math.random().toString(36).slice(2)}');\n`;
    const text = Array.from({ length: 40 }, (_, at) => line(at)).join('');
    writeFileSync(join(folder, `file${n}.ts`), text);
    bytes += text.length;
  }
  return bytes;
}

/** One session, in which each step's command changes a file. */
async function run(root: string, modelMs: number, disable: string[]): Promise<Times> {
  const steps = modelMs === 0 ? 200 : 20;
  const gaps: number[] = [];
  let since = performance.now();
  const model = scriptedModel(async (_, index): Promise<ScriptedReply> => {
    gaps.push(performance.now() - since);
    const due = performance.now() + modelMs;
    if (modelMs > 0) await sleep(modelMs);
    // A reply that is heard late counts against hames.
    since = Math.min(due, performance.now());
    const command = `echo ${Date.now()}.${index} >>part0/module0/file${index % FILES_A_FOLDER}.ts`;
    return index < steps ? { calls: [{ name: 'bash', input: { command } }] } : 'Done.';
  });
  const env = { PATH: process.env.PATH, HOME: join(root, 'home') };
  const agent = createAgent({ model, workspace: join(root, 'work'), env, disable: ['verification', ...disable] });
  const { stopReason, reason } = await agent.run('Go.');
  await agent.close();
  if (stopReason !== 'done') throw new Error(`The run ended as ${stopReason}. ${reason}`);
  const [firstRequest, firstWrite, ...rest] = gaps as [number, number, ...number[]];
  return {
    firstRequest,
    firstWrite,
    step: quantile(rest),
    slowStep: quantile(rest, 0.9),
    end: performance.now() - since,
  };
}

function compare(files: number, modelMs: number): void {
  const root = mkdtempSync(join(tmpdir(), 'hames-bench-'));
  const inNewProcess = (disable: string[]): Times =>
    JSON.parse(
      execFileSync(process.execPath, [import.meta.filename, '--run', root, `${modelMs}`, ...disable], {
        encoding: 'utf8',
      }),
    ) as Times;
  try {
    mkdirSync(join(root, 'home'));
    const bytes = fill(join(root, 'work'), files);
    const runs = { 'on, first run': [inNewProcess([])], on: [] as Times[], off: [] as Times[] };
    const stored = globSync(join(root, 'home/.local/share/hames/checkpoints/*')).reduce(
      (sum, path) => sum + statSync(path).size,
      0,
    );
    for (let round = 0; round < ROUNDS; round++) {
      runs.off.push(inNewProcess(['checkpoints']));
      runs.on.push(inNewProcess([]));
    }
    const medians = (all: Times[]): object =>
      Object.fromEntries(
        (Object.keys(all[0]!) as (keyof Times)[]).map((key) => [
          key,
          Number(quantile(all.map((times) => times[key])).toFixed(1)),
        ]),
      );
    const size = (count: number): string => `${(count / 2 ** 20).toFixed(1)} MB`;
    console.log(`${files} files of ${size(bytes)}, stored in ${size(stored)}; the model takes ${modelMs} ms`);
    console.table(Object.fromEntries(Object.entries(runs).map(([name, all]) => [name, medians(all)])));
  } finally {
    rmSync(root, { recursive: true, force: true });
  }
}

const args = process.argv.slice(2);
if (args[0] === '--run') console.log(JSON.stringify(await run(args[1]!, Number(args[2]), args.slice(3))));
else for (const each of args.length > 0 ? args : CASES) compare(...(each.split(':').map(Number) as [number, number]));
