export type { ConformanceCase } from './conformance.ts';
export * from './scripted-model.ts';
export { storeSuite } from './store-suite.ts';
