import { join } from 'node:path';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['{src,test,bench,examples,scripts}/**/*.test.ts'],
    // These download packages and take minutes; `npm run test:install` runs them.
    exclude: process.env.HAMES_TEST_INSTALL ? [] : ['test/install.test.ts'],
    setupFiles: ['scripts/test-environment.ts'],
    alias: {
      'hames/testing': join(import.meta.dirname, 'src/testing/index.ts'),
      hames: join(import.meta.dirname, 'src/index.ts'),
    },
    // Only a guard against hanging: no test asserts a duration.
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 30_000, interval: 20 } },
  },
});
