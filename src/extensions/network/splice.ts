import type { Duplex } from 'node:stream';

function pass(from: Duplex, to: Duplex): void {
  const onClose = (): void => {
    // What was read to its end is still delivered.
    if (from.readableEnded && !to.writableFinished) to.once('finish', () => to.destroy());
    else to.destroy();
  };
  from.on('error', () => {}).pipe(to);
  if (from.destroyed) onClose();
  else from.once('close', onClose);
}

/** Joins two connections, with back pressure, until either closes. */
export function splice(a: Duplex, b: Duplex): void {
  pass(a, b);
  pass(b, a);
}
