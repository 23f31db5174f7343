import type { LetterOutcome } from '../../runtime/admin/dead-letter-operations.ts';
import { sentence } from '../core/format.ts';
import { link } from '../core/location.ts';
import { Banner } from '../ui/states.tsx';

/** What has come of a replay or a drop. */
export function Outcome({ service, state, key, error }: LetterOutcome) {
  const trace = key && <a href={link('trace', key)}>See what came of it</a>;
  return {
    dead: null,
    replaying: (
      <Banner tone="info">
        <strong>It is being replayed.</strong>{' '}
        {error
          ? `The last attempt failed, and ${service} will try again. ${sentence(error)}`
          : `${service} has yet to handle it.`}
      </Banner>
    ),
    replayed: (
      <Banner tone="good">
        <strong>The replay succeeded.</strong> {service} has handled it. {trace}
      </Banner>
    ),
    superseded: (
      <Banner tone="good">
        <strong>The replay was not needed.</strong> {service} had already handled a corrected copy. {trace}
      </Banner>
    ),
    dropped: (
      <Banner tone="plain">
        <strong>It was dropped.</strong> {service} will never handle it.
      </Banner>
    ),
  }[state];
}
