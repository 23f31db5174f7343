import { equal, throws } from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'uvu';
import { lock } from '../../../internal/runtime/store/files.ts';
import { tempDir } from '../../support/scratch.ts';

test('trying a lock that is taken leaves no file open, however often it is tried', () => {
  const path = join(tempDir(), 'a.db');
  const openFiles = () => readdirSync('/dev/fd').length;
  const before = openFiles();
  const unlock = lock(path, 'taken');
  for (let i = 0; i < 2; i++) throws(() => lock(path, 'taken'), /taken/);
  unlock();
  equal(openFiles(), before);
});

test.run();
