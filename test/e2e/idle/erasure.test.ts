import { deepEqual, equal } from 'node:assert/strict';
import { test } from 'uvu';
import { foundIn } from '../../support/files.ts';
import { freePort, tempDir } from '../../support/scratch.ts';
import { foundInOutboxes } from '../../support/stores.ts';
import { hoursAhead, httpClient, startCli } from '../../support/system.ts';
import { until } from '../../support/wait.ts';

test('--keep erases what has ended from the whole data folder, while the services sleep in between', async () => {
  const [data, port, natsPort] = [tempDir(), await freePort(), await freePort()];
  const flags = `--port ${port} --nats-port ${natsPort} --simulate off --keep 1s --retention 1s --idle 1s`;
  const up = startCli(['up', '--data', data, ...flags.split(' ')]);
  const { book, http, reaches } = httpClient(`http://127.0.0.1:${port}`);
  const parcel = (packageId) => ({ packageInfo: { packageId, size: 'Small', weight: 1 }, pickupTime: hoursAhead(2) });
  try {
    await until(async () => (await http('GET', '/readyz')).status === 200, 'the gateway', 60_000);
    const [live, ended] = [
      await book(parcel('kept')),
      await book(parcel('private-1'), { 'idempotency-key': 'private-2' }),
    ];
    await reaches(ended, 'scheduled');
    await http('DELETE', `/api/deliveryrequests/${ended}`);
    await until(async () => (await http('GET', `/api/deliveries/${ended}`)).status === 404, 'the erasure');
    await until(() => deepEqual(foundIn(data, /private-\d/g), []) ?? true, 'clean files', 90_000);
    deepEqual(foundInOutboxes(data, /private-\d/g), []);
    equal((await reaches(live, 'scheduled')).packageInfo.packageId, 'kept');
  } finally {
    await up.stop();
  }
});

test.run();
