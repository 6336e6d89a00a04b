// The command line fetches a Node that is new enough. A program that imports the SDK has to bring its own.
const [major = 0, minor = 0] = process.versions.node.split('.').map(Number);
if (major < 24 || (major === 24 && minor < 15)) {
  throw new Error(`The hames SDK needs Node 24.15 or later, and this is ${process.versions.node}. Upgrade Node.`);
}
