// The fleet view shows only what is true, and acts on what it showed.
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { browserTests } from '../../support/browser.ts';
import { hoursAhead, testFleet, testSystem } from '../../support/system.ts';
import { until } from '../../support/wait.ts';
import { choose, groundStation, inTokyo } from './drone-support.ts';

const base = testFleet();
const fleet = {
  ...base,
  depots: [
    ...base.depots,
    { id: 'Sydney-1', latitude: -33.87, longitude: 151.2 },
    { id: 'Sydney-10', latitude: -33.9, longitude: 151.1 },
    { id: 'Perth', latitude: -31.95, longitude: 115.86 },
  ],
  drones: [
    ...base.drones,
    { id: 'one', model: 'light', depot: 'Sydney-1' },
    { id: 'ten', model: 'light', depot: 'Sydney-10' },
  ],
};

/** Across the way from the test requests' pickup to their drop-off. */
const zones = {
  type: 'FeatureCollection',
  features: [
    {
      type: 'Feature',
      properties: { name: 'Stadium' },
      geometry: { type: 'Point', coordinates: [-122.166, 47.629], extent: { radius: 600 } },
    },
  ],
};

let system: Awaited<ReturnType<typeof testSystem>>;
let station: Awaited<ReturnType<typeof groundStation>>;

test.before(async () => {
  system = await testSystem({ fleet, env: { QUADRILLE_DRONE_SILENCE: '10m' } });
  [station] = await Promise.all([groundStation(system), system.run()]);
});
const { inChromium } = browserTests(() => system.url);
test.after(() => system?.close());

const change = (verb: string, id: string, body?) => system.http('POST', `/api/drones/${id}/${verb}`, body);
const statusOf = async (id: string) => (await system.get(`/api/drones/${id}`)).status;
const cancel = (id: string) => system.http('DELETE', `/api/deliveryrequests/${id}`);
const scheduled = async (changes) => system.reaches(await system.book(changes), 'scheduled');
const otherThan = (id: string) => (id === 'd-1' ? 'd-2' : 'd-1');

inChromium('marks a selected drone and moves the map to it, and a drag is no click', async (tab) => {
  const { page, open, see, follow, rows } = tab;
  await open('fleet');
  for (const name of ['Sydney-1', 'Sydney-10', 'Perth']) await see(new RegExp(`^${name}( ·|$)`), '.map .depot');
  await see('Grounded', '.legend');
  await follow(/^one$/);
  const marker = page.locator('.map .drone circle');
  const map = await page.locator('.map').boundingBox();
  await until(async () => Math.abs((await marker.boundingBox()).x + 18 - map.x - map.width / 2) < 3, 'the map to move');

  await follow('All drones');
  const depot = page.locator('.map a[aria-label^="Sydney-1 "] rect');
  const { x, y } = await depot.boundingBox();
  await page.mouse.move(x + 8, y + 8);
  await page.mouse.down();
  await page.mouse.move(x + 88, y + 8, { steps: 20 });
  await page.mouse.up();
  assert.ok((await depot.boundingBox()).x > x + 70);
  await rows(4);
  assert.ok(page.url().endsWith('#/fleet'));

  await depot.click();
  await rows(1);
  await open('fleet?find=sydney');
  await rows(2);
  await open('fleet?find=Sydney-1');
  await rows(1);
  await open('fleet?cursor=500');
  await see('past the end');
});

inChromium(
  'says what a grounding moved and what waits, and shows a recalled drone without its delivery',
  async (tab) => {
    const { page, open, see, press } = tab;
    const { id, droneId, say } = await station.takeOff();
    await open(`fleet/${droneId}`);
    await see(id.slice(-8), '.facts');
    await press('Ground');
    await press('Ground it');
    await see('It is called back to its depot', '.notice');
    await see('1 booking moved', '.notice');
    await see(`goes with ${otherThan(droneId)}`, '.notice');
    await see('Grounded', '.facts');
    assert.not.match(await page.locator('.fleet').innerText(), id.slice(-8));
    await say('returned');

    await open(`fleet/${otherThan(droneId)}`);
    await press('Ground');
    await press('Ground it');
    await see('1 booking left waiting for a drone', '.notice');
    await page.locator('.notice').getByRole('link').click();
    await see('It is waiting for a drone');
    assert.not.match(await page.locator('main').innerText(), /ETA|to leave for a pickup/);
    assert.match((await system.get(`/api/deliveries/${id}/trace`)).summary, 'waits for one until');
    await open('deliveries?status=pending');
    await see('No drone', 'tbody');
    await cancel(id);
  },
);

inChromium('lists why drones are grounded, and restores only those that it listed and were ticked', async (tab) => {
  const { page, open, see, press } = tab;
  for (const id of ['d-1', 'd-2', 'one']) await change('ground', id, { reason: `rotor of ${id}` });
  await open('fleet');
  await see('rotor of one', 'tbody');
  await press('Restore drones');
  await page.getByLabel('rotor of one').uncheck();
  await change('ground', 'ten', { reason: 'later' });
  await see('later', 'tbody');
  await press('Restore those ticked');
  await see('2 drones restored', '.notice');
  assert.equal(await Promise.all(['d-1', 'd-2', 'one', 'ten'].map(statusOf)), [
    'available',
    'available',
    'grounded',
    'grounded',
  ]);
  for (const id of ['one', 'ten']) await change('restore', id);
});

inChromium('says that a grounding with no answer may take effect, and then that it has', async (tab) => {
  const { page, open, see, press } = tab;
  await page.route('**/ground', (route) => route.abort('timedout'));
  await open('fleet/ten');
  await press('Ground');
  await press('Ground it');
  await see('the request to ground ten may still take effect', 'dialog');
  await change('ground', 'ten');
  await see('got no answer, but it has taken effect');
  await change('restore', 'ten');
  await page.locator('main .banner').waitFor({ state: 'detached' });
});

inChromium('gives the age of a silent drone’s position, and shows one that is passed over', async (tab) => {
  const { page, open, see } = tab;
  const { id, droneId, say } = await station.takeOff();
  await station.report('one', { event: 'notReady' });
  await page.clock.setFixedTime(Date.now() + 5.5 * 60_000);
  await open('fleet');
  await see(/last position 5 min ago/, 'tbody');
  await see('Passed over', 'tbody');
  await open(`fleet/${droneId}`);
  await see('Not known. It should be flying to the pickup', '.facts');
  await page.locator('.map .drone.old').waitFor();
  await cancel(id);
  await station.ordered(droneId, 'return');
  await say('returned');
});

inChromium('adds no closure that would fail a booking which its preview did not show', async (tab) => {
  const { page, open, see, press, fill } = tab;
  await open('fleet?show=closures');
  await press('Add a closure');
  await page.locator('[name=depotId]').selectOption('redmond');
  await fill({ from: inTokyo(hoursAhead(10)), until: inTokyo(hoursAhead(14)) });
  await press('Preview');
  await see('No booking would be affected', 'dialog');
  const { id } = await scheduled({ pickupTime: hoursAhead(11), deadline: hoursAhead(12) });
  await press('Add it');
  await see('1 more booking would now fail', 'dialog');
  assert.equal((await system.get('/api/closures')).items, []);
  await press('Preview');
  await see('1 booking would fail', 'dialog');
  await press('Add it');
  await see('1 booking failed', '.notice');
  await system.reaches(id, 'failed');

  await open('fleet/ten');
  await press('Add a closure');
  await fill({ until: inTokyo(hoursAhead(1)), reason: 'service' });
  await press('Preview');
  await press('Add it');
  await see('Closed', '.facts');
  await see('Drone ten is closed', '.closures');
});

inChromium(
  'applies zones only to the fleet that it previewed, and draws them with the path round them',
  async (tab) => {
    const { page, open, see, press } = tab;
    await open('fleet');
    await press('Change the fleet');
    await choose(page, 'drones.csv', 'id,model,depot');
    await press('Preview');
    await see('quadrille fleet import', 'dialog [role=alert]');
    await choose(page, 'zones.geojson', JSON.stringify(zones));
    await press('Preview');
    await see('zones: 1 added (Stadium)', 'dialog');
    await system.http('PUT', '/api/fleet', { ...fleet, timeZone: 'Asia/Tokyo' });
    await press('Apply it');
    await see('someone else has changed the fleet', 'dialog');
    assert.is((await system.get('/api/fleet')).zones, undefined);
    await press('Preview');
    await press('Apply it');
    await see('The fleet is changed', '.notice');
    assert.is((await system.get('/api/fleet')).timeZone, 'Asia/Tokyo');

    const { droneId, pickUp } = await station.takeOff();
    await open(`fleet/${droneId}`);
    await page.locator('.map svg .zone', { hasText: 'Stadium' }).waitFor();
    await until(async () => /L.*L/.test(await page.locator('.routes.chosen .loaded').getAttribute('d')), 'a bent path');

    await pickUp();
    const { longitude, latitude } = (await system.get(`/api/drones/${droneId}`)).mission.dropOff;
    const geometry = { type: 'Point', coordinates: [longitude, latitude], extent: { radius: 100 } };
    await press('Change the fleet');
    await choose(page, 'zones.geojson', JSON.stringify({ ...zones, features: [{ ...zones.features[0], geometry }] }));
    await press('Preview');
    await see('1 flight would change in the air', 'dialog');
    await see(`${droneId} brings the package back`, 'dialog');
  },
);

test.run();
