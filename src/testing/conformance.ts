/**
 * One promise of a contract. `run` rejects if it is broken, so any test runner can take a suite.
 *
 * @example
 * for (const { name, run } of storeSuite(openMyStore)) test(name, run);
 */
export interface ConformanceCase {
  name: string;
  run: () => Promise<void>;
}
