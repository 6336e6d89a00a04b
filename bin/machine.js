// The two facts that every start needs.
const xdg = process.env.XDG_CACHE_HOME || '';
const [major = 0, minor = 0] = process.versions.node.split('.').map(Number);

exports.cacheFolder = `${xdg.startsWith('/') ? xdg : `${process.env.HOME || require('os').homedir()}/.cache`}/hames`;
exports.nodeIsRecent = major > 24 || (major === 24 && minor >= 15);
