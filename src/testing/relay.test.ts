import { expect, onTestFinished, test } from 'vitest';
import { resolveModel } from '../models/resolve.ts';
import { ask, callsOf, requestOf, resultsFor, said, user } from './fake/drive.ts';
import { relay } from './relay.ts';

const CALLS = [{ id: 'a', name: 'look', input: { at: 'sky' } }];

async function open() {
  const seat = await relay();
  onTestFinished(seat.close);
  const model = resolveModel(undefined, seat.env);
  async function turn() {
    const reply = await ask(model);
    return [reply, await ask(model, requestOf([user('Hello.'), said(model, reply), resultsFor(reply)]))];
  }
  return { seat, model, turn };
}

test('shows the whole first request, then only what is new', async () => {
  const { seat, turn } = await open();
  const replies = turn();
  expect(await seat.next()).toMatch(/system ──\nBe brief.*tool look ──\nLooks.*user ──\nHello\.\n$/s);
  seat.reply({ calls: CALLS });
  expect(await seat.next()).toBe('── result of a ──\nSeen.\n');
  seat.reply('Blue.');
  expect((await replies).map(({ content }) => content)).toMatchObject([CALLS, [{ text: 'Blue.' }]]);
});

test('works over HTTP, where a bad reply is refused and the request keeps waiting', async () => {
  const { seat, turn } = await open();
  const post = (body: string) => fetch(seat.seat, { method: 'POST', body });
  const first = fetch(seat.seat);
  const replies = turn();
  expect(await (await first).text()).toContain('Hello.');
  for (const bad of ['Blue.', '{}', '{"txt":"Blue."}', '{"calls":[{"name":"look"}]}']) {
    expect(await (await post(bad)).text()).toContain('That is not a reply');
  }
  expect(await (await post(JSON.stringify({ calls: CALLS }))).text()).toContain('Seen.');
  expect(await (await post('{"text":"Blue."}')).text()).toContain('Sent.');
  expect(callsOf((await replies)[0]!)).toMatchObject(CALLS);
  expect((await post('{"text":"Late."}')).status).toBe(400);
  expect((await fetch(new URL('/', seat.seat))).status).toBe(404);
});

test('a request that was given up takes no reply, and the next is shown', async () => {
  const { seat, model } = await open();
  const abort = new AbortController();
  const given = Array.fromAsync(model.stream(requestOf(), abort.signal));
  await seat.next();
  abort.abort('gone');
  await expect(given).rejects.toBe('gone');
  await expect.poll(() => seat.requests[0]!.signal.aborted).toBe(true);
  expect(() => seat.reply('Late.')).toThrow('No request');
  const again = ask(model, requestOf([user('Again.')]));
  expect(await seat.next()).toContain('Again.');
  seat.reply('Yes.');
  await again;
});
