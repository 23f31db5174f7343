import { INJECTED_ERROR } from '../../../internal/testing/process.ts';
import { type Invariant, Violation } from './invariant.ts';

/** No handler throws of its own accord, no event breaks its schema, and no service refuses to run. */
export const noErrors: Invariant = {
  always({ world: { record } }) {
    if (record.problems[0]) throw new Violation(record.problems[0]);
    for (const { service, level, message, reason } of record.complaints) {
      if (level === 'error' || (message === 'attempt failed' && reason !== INJECTED_ERROR)) {
        throw new Violation(`${service} logs "${message}: ${reason}"`);
      }
    }
  },
};
