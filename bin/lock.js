const fs = require('fs');

const HEARTBEAT_MS = 500;
const ABANDONED_MS = 5000;

/** @type {(path: string) => boolean} */
function tryLock(path) {
  try {
    if (fs.existsSync(path) && Math.abs(Date.now() - fs.statSync(path).mtimeMs) > ABANDONED_MS) fs.rmdirSync(path);
    fs.mkdirSync(path);
    return true;
  } catch (error) {
    const { code, syscall } = /** @type {NodeJS.ErrnoException} */ (error);
    if (code === (syscall === 'mkdir' ? 'EEXIST' : 'ENOENT')) return false;
    throw error;
  }
}

/**
 * Does some work while no other process does. The lock is a folder that its holder keeps touching, so the lock of a
 * killed process frees itself.
 * @type {(path: string, work: () => Promise<void>) => Promise<void>}
 */
async function withLock(path, work) {
  while (!tryLock(path)) await new Promise((resolve) => setTimeout(resolve, 100));
  const heartbeat = setInterval(() => fs.utimes(path, new Date(), new Date(), () => {}), HEARTBEAT_MS);
  try {
    await work();
  } finally {
    clearInterval(heartbeat);
    await new Promise((resolve) => fs.rmdir(path, resolve));
  }
}

module.exports = { withLock };
