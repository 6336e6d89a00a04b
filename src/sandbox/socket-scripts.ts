// Two short-lived Node programs that bring sockets of the sandbox's network to hames. Both take a request as JSON.

/**
 * Runs inside. It listens on each `[port, address]` of `listen`, or connects to the port `connect`, and sends each
 * socket, or the reason why there is none, down its IPC channel.
 */
export const OPENER_SCRIPT = `
const net = require('node:net');
const { once } = require('node:events');
const { id, listen = [], connect } = JSON.parse(process.argv[1]);
const send = (message, handle) => new Promise((sent) => process.send({ id, ...message }, handle, sent));
const offer = (port, socket, event) =>
  once(socket, event).then(() => send({ port }, socket._handle).then(() => true), ({ code }) => send({ port, code }));
process.channel.ref();
(async () => {
  for (const [port, host] of listen) await offer(port, net.createServer().listen(port, host), 'listening');
  for (const host of connect ? ['127.0.0.1', '::1'] : []) {
    if (await offer(connect, net.connect(connect, host).pause(), 'connect')) break;
  }
  await send({ isLast: true });
  process.exit();
})();`;

/**
 * Runs outside, between the opener and hames. A command that may trace processes can take the opener's place, and a
 * bad message or descriptor ends the Node that reads it. So this one does the reading, and passes on only TCP sockets,
 * port numbers and error codes. Node has no public way to open a second channel, hence `_forkChild`. hames ends it:
 * if it left by itself, hames could fail to acknowledge a socket that it had yet to read.
 */
export const RECEIVER_SCRIPT = `
const { id, most } = JSON.parse(process.argv[1]);
const offers = [];
process.on('message', function receive(message, handle) {
  if (message?.id !== id) return;
  const code = /^E[A-Z]{1,20}$/.exec(message.code)?.[0];
  if (!message.isLast && offers.length < most) {
    return offers.push([{ port: Number(message.port), code }, handle?.constructor.name === 'TCP' ? handle : undefined]);
  }
  process.off('message', receive).once('disconnect', async () => {
    // The first channel's listener would otherwise act on the second's acknowledgements too.
    process.removeAllListeners('internalMessage');
    require('node:child_process')._forkChild(4, 'json');
    process.channel.ref();
    for (const offer of [...offers, [{ isLast: true }]]) await new Promise((sent) => process.send(offer[0], offer[1], sent));
  });
  process.disconnect();
});`;
