import { test } from 'vitest';
import { storeSuite } from '../testing/store-suite.ts';
import { memoryStore } from './memory.ts';

for (const { name, run } of storeSuite(memoryStore)) test(name, run);
