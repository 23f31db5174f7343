import { equal, ok } from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'uvu';
import { nodeFlags } from '../../../internal/platform/supervisor/memory.ts';

/** The heap's limit in MiB, which includes the young generation. */
function heapLimit(NODE_OPTIONS: string, flags: string[]): number {
  const print = ['--print', 'v8.getHeapStatistics().heap_size_limit / 2 ** 20 + ""'];
  return Number(execFileSync(process.execPath, [...flags, ...print], { env: { NODE_OPTIONS }, encoding: 'utf8' }));
}

test("a user's size for the young generation takes precedence, however it is given", () => {
  const wanted = heapLimit('', ['--max-semi-space-size=128']);
  ok(heapLimit('', nodeFlags({}, [])) < wanted);
  equal(heapLimit('', nodeFlags({}, ['--max-semi-space-size=128'])), wanted);
  for (const NODE_OPTIONS of ['--max-semi-space-size=128', '--max_semi_space_size=128']) {
    equal(heapLimit(NODE_OPTIONS, nodeFlags({ NODE_OPTIONS }, [])), wanted);
  }
});

test.run();
