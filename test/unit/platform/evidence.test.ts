import { deepEqual } from 'node:assert/strict';
import { test } from 'uvu';
import { Directory } from '../../../internal/platform/inspect/directory.ts';
import { gatherEvidence } from '../../../internal/platform/inspect/evidence.ts';
import { Unavailable } from '../../../internal/runtime/api/errors.ts';

const answer = (value) => ({ bytes: Buffer.from(JSON.stringify(value)) });

test('a sleeper that is slow to wake is asked again, and a service that is down is not', async () => {
  const histories = [];
  const directory = new Directory({
    connected: true,
    async request(subject) {
      if (subject === 'rpc.sleeper.runtime.status') return answer({ asleep: true });
      if (subject.endsWith('.history') && histories.push(subject.split('.')[1]) > 2) return answer({ events: [] });
      throw new Unavailable('no answer in time');
    },
  });
  const services = ['sleeper', 'gone'].map((name) => ({ name, handlers: [] }));
  const { unavailable } = await gatherEvidence(directory, services, 'o-1');
  deepEqual([unavailable, histories], [['gone'], ['sleeper', 'gone', 'sleeper']]);
});

test.run();
