import { deepEqual, equal } from 'node:assert/strict';
import { test } from 'uvu';
import { browserTests, PHONE } from '../../support/browser.ts';
import { sharedSystem } from '../api/support.ts';

const system = await sharedSystem();
const { inChromium } = browserTests(() => system.url);

inChromium(
  "the recipient's page fits a phone, shows local times and updates itself",
  async ({ page, see, complaints }) => {
    const id = await system.book({ pickupTime: '2099-03-01T00:00:00Z' });
    await page.setViewportSize(PHONE);
    await page.clock.install();
    await page.goto((await system.reaches(id, 'scheduled')).trackingUrl);
    await see(/Mar 1, 2099.*9:05/);
    equal(await page.evaluate('document.documentElement.scrollWidth'), PHONE.width);

    await system.cancel(id);
    await system.reaches(id, 'cancelled');
    await page.clock.fastForward(10_000);
    await see('This delivery was cancelled');
    deepEqual(complaints, []);
  },
);

test.run();
