import assert from 'node:assert/strict';
import { test } from 'uvu';
import { notifierService } from '../../../internal/drones/services/notifier/service.ts';
import { defineService } from '../../../internal/runtime/index.ts';
import { testService } from '../../../internal/testing/index.ts';
import { DeliveryCancelled } from '../../../streams/delivery/index.ts';
import { bookingOf, cancelled } from './samples.ts';

const booking = bookingOf('1');

/** Gives the id of the event that is due to each webhook, for one and the same outcome. Nothing is posted. */
async function dueIds(...webhookIds: string[]) {
  const { name, summary, migrations = [], handlers } = notifierService({ webhookAllow: [] });
  const rows = webhookIds.map(
    (id) => `INSERT INTO webhooks (id, owner_id, url, secret) VALUES ('${id}', '${booking.ownerId}', '', '')`,
  );
  const fanOutOnly = handlers.filter(({ kind }) => kind === 'event');
  const service = await testService(
    defineService({ name, summary, migrations: [...migrations, ...rows], handlers: fanOutOnly }),
  );
  await service.when(DeliveryCancelled, cancelled(booking), { id: 'outcome-1' });
  return Object.fromEntries(service.simulation.events.map(({ id, data }: any) => [data.webhookId, id]));
}

test("the id of a webhook's event does not depend on the owner's other webhooks", async () => {
  const [alone, both] = [await dueIds('b'), await dueIds('a', 'b')];
  assert.deepEqual(Object.keys(both), ['a', 'b']);
  assert.notEqual(both.a, both.b);
  assert.equal(both.b, alone.b);
});

test.run();
