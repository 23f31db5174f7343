// The operator's main jobs, in real browsers and against real services. No test reloads a page to see a change.
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { browserTests } from '../../support/browser.ts';
import { repoPath } from '../../support/node.ts';
import { hoursAhead, testFleet, testSystem } from '../../support/system.ts';
import { until } from '../../support/wait.ts';
import { choose, groundStation, inTokyo, shownId } from './drone-support.ts';

const MARKUP = '<img src=x onerror=alert(1)><b id=injected>&amp;</b>';
const DRONES = 600;
const fleet = testFleet({ drones: DRONES });

let system: Awaited<ReturnType<typeof testSystem>>;
let station: Awaited<ReturnType<typeof groundStation>>;

test.before(async () => {
  system = await testSystem({ fleet, env: { QUADRILLE_DRONE_SILENCE: '10m' } });
  [station] = await Promise.all([groundStation(system), system.run()]);
});
const { inChromium, inBothBrowsers } = browserTests(() => system.url);
test.after(() => system?.close());

inChromium(
  'lets no string become markup, and a violation would be noticed',
  async ({ page, open, see, complaints }) => {
    await open('deliveries');
    await see('No deliveries yet');
    assert.match(await page.evaluate("try { document.body.innerHTML = '<i>' } catch (e) { e.message }"), 'TrustedHTML');
    await until(() => complaints.splice(0).length, 'the violation to be noticed');
  },
);

inBothBrowsers(
  'books a delivery, follows it, confirms and erases it, with markup staying text',
  async ({ page, open, see, press, fill }) => {
    const { report, ordered } = station;
    await open('deliveries');
    await press('Book a delivery');
    await fill({ ownerId: MARKUP, pickupLocation: '47.6423,-122.1368', dropOffLocation: 'Bellevue Square' });
    await fill({ tag: MARKUP, weight: 'heavy' });
    await page.locator('[name=confirmationRequired]').selectOption('Picture');
    await press('Book');
    await see(/^Weight: .*is not a number/, 'dialog');
    assert.is(await page.locator('dialog [aria-invalid=true]').getAttribute('name'), 'weight');
    await fill({ weight: '1.5' });
    await press('Book');

    await see('Scheduled', 'h1');
    await see(MARKUP, '.facts');
    await page.locator('summary', { hasText: 'delivery.requested' }).first().click();
    await see(MARKUP, 'details[open]');
    assert.is(await page.locator('#injected, main img').count(), 0);

    const id = shownId(page);
    const { droneId } = await system.get(`/api/deliveries/${id}`);
    const { id: missionId } = await ordered(droneId, 'prepare');
    await report(droneId, { missionId, event: 'ready', position: { latitude: 47.641, longitude: -122.133 } });
    await see('To pickup', 'h1');

    await page.getByRole('link', { name: droneId, exact: true }).click();
    const dart = page.locator('.map .drone path');
    await page.locator('.map .drone circle').waitFor();
    await see('Flying to the pickup', '.facts');
    const x = async () => (await dart.boundingBox()).x;
    const before = await x();
    await report(droneId, { missionId, position: { latitude: 47.63, longitude: -122.17 } });
    await until(async () => (await x()) < before - 100, 'the drone to move west on the map');
    await open(`deliveries/${id}`);

    await report(droneId, { missionId, event: 'arrived' });
    await ordered(droneId, 'pickUp');
    for (const event of ['pickedUp', 'droppedOff', 'returned']) await report(droneId, { missionId, event });
    await press('Confirm');
    await choose(page, 'door.png', 'a picture');
    await press('Confirm it');
    await see('Completed', 'h1');
    const [{ confirmationBlob }] = (await system.get(`/api/deliveries/${id}/confirmations`)).items;
    assert.ok(confirmationBlob.endsWith(`;base64,${btoa('a picture')}`));
    await see('delivery.completed', '.timeline');

    await open('deliveries');
    await see(MARKUP, 'tbody');
    assert.is(await page.locator('#injected, main img').count(), 0);

    await page.locator('.row-link').first().click();
    await press('Erase');
    await press('Erase it');
    await see('The delivery is erased', '.notice');
    assert.is((await system.http('GET', `/api/deliveries/${id}`)).status, 404);
  },
);

inBothBrowsers(
  'searches, filters and pages, then reschedules and cancels',
  async ({ page, open, see, press, fill, rows, browser }) => {
    const ids = await Promise.all(
      Array.from({ length: 27 }, () => system.book({ ownerId: browser, pickupTime: hoursAhead(5) })),
    );
    await open('deliveries');
    await page.getByRole('searchbox').waitFor();
    await page.keyboard.press('/');
    await page.keyboard.type(`${browser}\n`);
    await rows(25);
    await page.getByRole('link', { name: 'Older' }).click();
    await rows(2);
    await page.getByRole('link', { name: 'Failed' }).click();
    await see('No delivery matches');
    assert.ok(page.url().endsWith(`#/deliveries?find=${browser}&status=failed`));

    await page.getByRole('searchbox').fill(ids[0]);
    await page.keyboard.press('Enter');
    await see('Scheduled', 'h1');
    await press('Reschedule');
    await fill({ dropOffLocation: 'Bellevue Square' });
    await press('Request the change');
    await see('Bellevue Square', '.facts');
    await press('Cancel');
    await press('Cancel it');
    await see('Cancelled', 'h1');
  },
);

inChromium(
  "puts its own views among the general ones, and leads from a delivery's trace to the delivery",
  async ({ page, open, see }) => {
    await open(`trace/${await system.book({ pickupTime: hoursAhead(7) })}`);
    await see('delivery.scheduled', '.timeline');
    await page.getByRole('link', { name: 'Open in Deliveries' }).click();
    await see('Flight', '.waits .badge');
    for (const [i, title] of ['Flow', 'Deliveries', 'Dead letters', 'Fleet', 'Trace'].entries()) {
      await page.keyboard.press(String(i + 1));
      await see(title, 'h1');
    }
  },
);

inBothBrowsers(
  'finds a drone beyond the first pages, grounds it and restores it',
  async ({ page, open, see, press, fill, rows }) => {
    await open(`fleet?find=d-${DRONES}`);
    await rows(1);
    await page.keyboard.press('j');
    await page.keyboard.press('Enter');
    await press('Ground');
    await fill({ reason: MARKUP });
    await press('Ground it');
    await see(MARKUP, '.facts');
    assert.is((await system.get(`/api/drones/d-${DRONES}`)).status, 'grounded');
    await press('Restore');
    await press('Restore it');
    await see('Available', '.facts');
  },
);

inBothBrowsers('closes a depot, and removes the closure', async ({ page, open, see, press, follow, fill }) => {
  await open('fleet');
  await follow('Closures');
  await press('Add a closure');
  await page.locator('[name=depotId]').selectOption('redmond');
  await fill({ from: inTokyo(hoursAhead(100)), until: inTokyo(hoursAhead(101)), reason: MARKUP });
  await press('Preview');
  await see('No booking would be affected', 'dialog');
  assert.equal((await system.get('/api/closures')).items, []);
  await press('Add it');
  await see(MARKUP, '.closures');
  await press('Remove');
  await press('Remove it');
  await see('Nothing is closed');
});

inBothBrowsers('changes the fleet after a dry run', async ({ page, open, see, press, browser }) => {
  const places = [...fleet.places, { name: browser, latitude: 47.66, longitude: -122.15 }];
  await open('fleet');
  await press('Change the fleet');
  await choose(page, 'fleet.json', `\ufeff${JSON.stringify({ ...fleet, places })}`);
  await press('Preview');
  await see(`places: 1 added (${browser})`, 'dialog');
  assert.not.match(JSON.stringify(await system.get('/api/fleet')), browser);
  await press('Apply it');
  await page.locator('.map .place text', { hasText: browser }).waitFor();
});

inChromium("draws a user's service as it joins, and explains what it holds up", async ({ page, open, see, press }) => {
  await open('flow');
  await see('package', '.graph');
  const billing = await system.run([repoPath('test/e2e/console/fixtures/billing.mjs')]);
  await page.getByRole('link', { name: 'Events from delivery to billing' }).click();
  await see('delivery.scheduled', '.selection');

  const refused = await system.book({ ownerId: 'cardless', pickupTime: hoursAhead(12) });
  await see('1 dead letter', '.graph');
  await open(`deliveries/${refused}`);
  await see('Why is it stuck?');
  await page.getByRole('link', { name: 'Repair' }).click();
  await see('the owner has no card', '.banner');
  await open('deadletters?service=billing');
  await press('Replay all');
  await press('Replay them');
  await see('Replaying 1 dead letter', '.notice');

  await billing.stop();
  await open(`deliveries/${await system.book({ pickupTime: hoursAhead(15) })}`);
  await see('billing is not running', '.waits');
  await see(/known only to .*billing/);
  await open('flow?service=billing');
  await see('Not running', '.selection');
});

test.run();
