// Loaded only when one of them is chosen.
export { remoteSandbox } from '../sandbox/remote/index.ts';
export { seatbeltSandbox } from '../sandbox/seatbelt/index.ts';
