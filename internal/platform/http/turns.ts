import { type Caller, writeCaller } from '../../runtime/api/caller.ts';
import { HttpProblem } from './problem.ts';
import { semaphore, type Work } from './semaphore.ts';

interface Limits {
  /** How many tasks run at once. */
  all: number;
  /** How many of those may be one caller's. */
  each: number;
  /** How many of one caller's tasks may run or wait. Past that, the answer is 429. */
  queued: number;
}

/** Makes costly work take turns, so that its load is bounded and no caller can keep the others out. */
export function turns(what: string, { all, each, queued }: Limits) {
  const shared = semaphore(all);
  const callers = new Map<string | undefined, { own: typeof shared; tasks: number }>();
  return async <T>(caller: Caller, work: Work<T>): Promise<T> => {
    const name = writeCaller(caller);
    const line = callers.get(name) ?? { own: semaphore(each), tasks: 0 };
    if (line.tasks >= queued)
      throw new HttpProblem(429, `${queued} ${what} are already running or waiting`, { 'retry-after': '2' });
    callers.set(name, line);
    line.tasks++;
    try {
      return await line.own(() => shared(work));
    } finally {
      if (--line.tasks === 0) callers.delete(name);
    }
  };
}
