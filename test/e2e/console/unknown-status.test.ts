import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { browserTests } from '../../support/browser.ts';
import { testSystem } from '../../support/system.ts';

let system: Awaited<ReturnType<typeof testSystem>>;

test.before(async () => {
  system = await testSystem();
  await system.run(['gateway']);
});
const { inChromium } = browserTests(() => system.url);
test.after(() => system?.close());

inChromium(
  'without the delivery service, a delivery shows as unknown and cannot be changed',
  async ({ page, open, see }) => {
    const id = await system.book();
    await system.http('PATCH', `/api/deliveryrequests/${id}`, { dropOffLocation: 'Bellevue Square' });
    await open('deliveries');
    await see('Unknown', 'tbody .badge');
    await open(`deliveries/${id}`);
    await see('Its status is not known');
    assert.is(await page.getByRole('button', { name: /^(Cancel|Reschedule)$/ }).count(), 0);
    assert.not.match(await page.locator('main').innerText(), /Pending|As soon as possible/);
  },
);

test.run();
