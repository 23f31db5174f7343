// V8 and glibc size a process's memory as if it had the machine to itself, but `up` starts several.

/** glibc otherwise gives each of V8's helper threads a heap of its own, and never hands those back. */
export const MALLOC_ENV = { MALLOC_ARENA_MAX: '1' };

/** None of these limits how much a service may hold. */
const HEAP_FLAGS = [
  // The young generation, in MiB. Newer versions of Node let it grow several times larger.
  '--max-semi-space-size=16',
  // By default the old generation grows to as much as four times what is live before it is collected.
  '--heap-growing-percent=100',
  // The other cores are busy with the other services, so helper threads only add to the work.
  '--no-parallel-scavenge',
];

/** Node's flags for a service's process. Those that the user gives, to `node` or in `NODE_OPTIONS`, take precedence. */
export function nodeFlags({ NODE_OPTIONS = '' }: NodeJS.ProcessEnv, own = process.execArgv): string[] {
  const given = NODE_OPTIONS.replaceAll('_', '-');
  return [...HEAP_FLAGS.filter((flag) => !given.includes(flag.replace(/=.*/, ''))), ...own];
}
