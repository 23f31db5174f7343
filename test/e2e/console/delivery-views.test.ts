// The delivery views show only what is true, and keep what was typed.
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { browserTests, PHONE } from '../../support/browser.ts';
import { repoPath } from '../../support/node.ts';
import { hoursAhead, testFleet, testSystem } from '../../support/system.ts';
import { groundStation, inTokyo, shownId } from './drone-support.ts';

const TRIP = { pickupLocation: '47.6423,-122.1368', dropOffLocation: 'Bellevue Square' };

let system: Awaited<ReturnType<typeof testSystem>>;
let station: Awaited<ReturnType<typeof groundStation>>;

test.before(async () => {
  system = await testSystem({ fleet: testFleet({ drones: 10 }), env: { QUADRILLE_DRONE_SILENCE: '10m' } });
  [station] = await Promise.all([groundStation(system), system.run()]);
});
const { inChromium } = browserTests(() => system.url);
test.after(() => system?.close());

const typed = (page, name: string) => page.locator(`dialog [name=${name}]`).inputValue();
const deliveriesOf = async (owner: string) => (await system.get(`/api/deliveries?ownerId=${owner}`)).items;

async function scheduled(changes = {}) {
  const id = await system.book({ pickupTime: hoursAhead(5), ...changes });
  await system.reaches(id, 'scheduled');
  return id;
}

inChromium('a booking that cannot be served keeps its form, with Book in sight on a phone', async (tab) => {
  const { page, open, see, press, fill } = tab;
  await page.setViewportSize(PHONE);
  await open('deliveries');
  await press('Book a delivery');
  await fill({ ownerId: 'heavy', ...TRIP, weight: '50', pickupTime: inTokyo(hoursAhead(3)) });
  await page.locator('[name=size]').selectOption('Medium');
  await press('Book');
  await see('It cannot be served', 'dialog');
  const { y, height } = await page.getByRole('button', { name: 'Book', exact: true }).boundingBox();
  assert.ok(y + height <= PHONE.height);

  await tab.escape();
  await press('Book a delivery');
  assert.is(await typed(page, 'weight'), '50');
  await page.locator('[name=size]').press('1');
  await fill({ weight: '2' });
  await press('Book');
  await see('Scheduled', 'h1');

  await open(`deliveries/${(await deliveriesOf('heavy'))[1].id}`);
  await press('Book again');
  assert.equal([await typed(page, 'weight'), await typed(page, 'pickupLocation')], ['50', TRIP.pickupLocation]);
  assert.is(await typed(page, 'size'), 'Medium');
});

inChromium('booking again passes no metadata to another owner', async ({ page, open, see, press, fill }) => {
  const id = await scheduled({ metadata: { order: 'A-17' }, confirmationRequired: 'Voice' });
  await system.http('POST', `/api/deliveries/${id}/confirmations`, {
    confirmationType: 'Voice',
    confirmationBlob: 'a',
  });
  await open(`deliveries/${id}`);
  await see('Voice', '.facts');
  assert.not.match(await page.locator('main').innerText(), 'not received');
  await system.http('DELETE', `/api/deliveryrequests/${id}`);
  await press('Book again');
  await fill({ ownerId: 'rival' });
  await press('Book');
  await see('Scheduled', 'h1');
  assert.is((await deliveriesOf('rival'))[0].metadata, undefined);
});

inChromium('asks before it books a pickup time that has passed', async ({ page, open, see, press, fill }) => {
  await open('deliveries');
  await press('Book a delivery');
  await fill({ ownerId: 'slip', ...TRIP, pickupTime: '2020-03-01T09:00' });
  await press('Book');
  await see(/Mar\s1,\s2020,\s09:00:00, has passed/, 'dialog');
  assert.equal(await deliveriesOf('slip'), []);
  await press('Book for now');
  await see('Scheduled', 'h1');
  await system.http('DELETE', `/api/deliveryrequests/${shownId(page)}`);
  await see('Cancelled', 'h1');
});

inChromium(
  'refuses a time that the clocks skip, and asks which is meant of one that they repeat',
  async ({ page, open, see, press, fill, ...tab }) => {
    const which = page.locator('[name=deadlineOccurrence]');
    await open('deliveries');
    await press('Book a delivery');
    await fill({ ownerId: 'clocks', ...TRIP, pickupTime: '2020-03-29T02:30' });
    await press('Book');
    await see('Pickup time: there is no 02:30 on 2020-03-29, as the clocks go forward', 'dialog');
    assert.not(await which.isVisible());

    await fill({ pickupTime: '', deadline: '2020-10-25T02:30' });
    await press('Book');
    await see('Deadline: 02:30 comes twice on 2020-10-25', 'dialog');
    assert.equal(await deliveriesOf('clocks'), []);
    await which.selectOption({ label: 'The second, after the change' });
    await tab.escape();
    await press('Book a delivery');
    await which.waitFor();
    await press('Book');
    await see('It cannot be served', 'dialog');
    await press('Start again');
    await which.waitFor({ state: 'hidden' });
    await tab.escape();

    // A form that starts from the second 02:30 keeps to it.
    await open(`deliveries/${(await deliveriesOf('clocks'))[0].id}`);
    await press('Book again');
    await press('Book');
    await see('It cannot be served', 'dialog');
    await which.selectOption({ label: 'The first, before the change' });
    await Promise.all([page.waitForResponse(/deliveryrequests/), press('Book')]);
    assert.equal(
      (await deliveriesOf('clocks')).map(({ deadline }) => deadline),
      ['2020-10-25T00:30:00.000Z', '2020-10-25T01:30:00.000Z', '2020-10-25T01:30:00.000Z'],
    );
  },
  'Europe/Berlin',
);

inChromium('reschedules from the current values, keeps a refused change, and clears a time', async (tab) => {
  const { page, open, see, press, fill } = tab;
  const [pickupTime, deadline] = [hoursAhead(5), hoursAhead(8)];
  const id = await scheduled({ pickupTime, deadline });
  await open(`deliveries/${id}`);
  await press('Reschedule');
  assert.equal(
    [await typed(page, 'pickupLocation'), await typed(page, 'deadline')],
    [TRIP.pickupLocation, inTokyo(deadline)],
  );

  const tooSoon = inTokyo(hoursAhead(5.02));
  await fill({ deadline: tooSoon });
  await press('Request the change');
  await see('The reschedule was refused', 'dialog');
  await tab.escape();
  const banner = page.locator('main .banner', { hasText: 'was refused' });
  assert.match(await banner.innerText(), /\d\d:\d\d:\d\d/);
  assert.not.match(await banner.innerText(), /\dT\d/);
  await banner.getByRole('button', { name: 'Dismiss' }).click();
  await banner.waitFor({ state: 'detached' });

  await press('Reschedule');
  assert.is(await typed(page, 'deadline'), tooSoon);
  await press('Clear Deadline');
  await press('Request the change');
  await see('It is rescheduled', '.notice');
  const after = await system.get(`/api/deliveries/${id}`);
  assert.equal([after.deadline, after.pickupTime], [null, pickupTime]);
});

inChromium('a row under the pointer keeps its place and stays true', async ({ page, open, see, rows }) => {
  const [id] = [await scheduled({ ownerId: 'watched' }), await scheduled({ ownerId: 'watched' })];
  await open('deliveries?owner=watched&status=scheduled');
  await rows(2);
  await page.locator('.row-link').last().hover();
  await system.http('DELETE', `/api/deliveryrequests/${id}`);
  await see('Cancelled', 'tbody tr:nth-child(2)');
  await page.mouse.move(0, 0);
  await rows(1);
});

inChromium('finds a delivery by its short id or its package id, without Enter', async ({ page, open, rows, see }) => {
  const id = await scheduled({ packageInfo: { packageId: 'order 7', size: 'Small', weight: 1 } });
  await scheduled();
  for (const text of [`…${id.slice(-8)}`, id.slice(-8).toUpperCase(), 'order 7']) {
    await open('deliveries?find=nobody');
    await see('No delivery matches');
    await page.getByRole('searchbox').fill(text);
    await rows(1);
    assert.is(await page.locator('.row-link').getAttribute('title'), id);
  }
});

inChromium('says that a page is past the end, and cuts off no column at 1024 px', async ({ page, open, see }) => {
  const long = 'a long name '.repeat(8);
  await system.reaches(
    await system.book({
      ownerId: long,
      pickupLocation: long,
      packageInfo: { packageId: long, size: 'Small', weight: 1 },
    }),
    'failed',
  );
  await page.setViewportSize({ width: 1024, height: 768 });
  await open('deliveries?cursor=00000000-0000-7000-8000-000000000000');
  await see('past the end');
  await open('deliveries');
  await see('Failed', 'tbody');
  assert.is(await page.locator('.card').evaluate((card) => card.scrollWidth - card.clientWidth), 0);
});

inChromium('shows a delay, the real times, the metadata and the tracking link', async ({ page, open, see }) => {
  const flight = await station.takeOff({ deadline: hoursAhead(0.2), metadata: { order: 'A-17' } });
  await flight.pickUp();
  await flight.say(undefined, { position: { latitude: 47.9, longitude: -122.13 } });
  await open(`deliveries/${flight.id}`);
  await see('Delayed', 'h1');
  await see('It will miss its deadline');
  await see('"order": "A-17"', '.card pre:visible');
  await see('Picked up', '.facts');
  for (const event of ['droppedOff', 'returned']) await flight.say(event);
  await see('Completed', '.facts');
  assert.not.match(await page.locator('main').innerText(), /Delayed|will miss|ETA/);
  const { trackingUrl } = await system.get(`/api/deliveries/${flight.id}`);
  assert.is(await page.getByRole('link', { name: "The recipient's page" }).getAttribute('href'), trackingUrl);
});

inChromium("leads from a lost drone to its delivery, and records the package's fate", async (tab) => {
  const { page, open, see, press, follow, fill } = tab;
  const flight = await station.takeOff();
  await flight.pickUp();
  await flight.say('aborted', { reason: 'bird strike' });
  await open(`fleet/${flight.droneId}`);
  await see('Out of service', '.facts');
  await see('bird strike', '.facts');
  await follow(flight.id.slice(-8));
  await see('Package lost', 'h1');
  await open('deliveries');
  await follow(/^Lost$/);
  await tab.rows(1);
  await follow(flight.id.slice(-8));
  await see('Package lost', 'h1');
  assert.is(await page.getByRole('button', { name: 'Erase' }).count(), 0);
  await press('Resolve');
  await page.getByLabel('The sender has the package').check();
  await fill({ note: 'In the park' });
  await press('Record it');
  await see('The sender has the package: In the park', '.facts');
  assert.not.match(await page.locator('main').innerText(), /Package lost|must find it/);

  await system.http('POST', `/api/drones/${flight.droneId}/restore`);
  assert.is((await system.get(`/api/drones/${flight.droneId}`)).interruptedDeliveryId, undefined);
});

inChromium('names the gate at which a booking waits', async ({ open, see }) => {
  await system.run([repoPath('test/e2e/console/fixtures/approval.mjs')]);
  await open(`deliveries/${await system.book()}`);
  await see('It is waiting for approval by approval');
  await see('Pending', 'h1');
});

test.run();
