// The console of an application that has nothing to do with drones.
import { copyFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { chromiumPath, launchBrowser } from '../../support/browser.ts';
import { repoPath } from '../../support/node.ts';
import { tempDir } from '../../support/scratch.ts';
import { testSystem } from '../../support/system.ts';
import { until } from '../../support/wait.ts';

/** The broker's "redelivered" messages are not deliveries. */
const DRONE_WORDS = /drone|\bdeliver(y|ies)|booking|fleet/i;
const KEY = 'order 7/a+b&c';

const fixture = (name: string) => repoPath(`test/e2e/console/fixtures/${name}`);
const browserTest = chromiumPath || process.env.CI ? test : test.skip;

/** Runs the shop with `up`, and gives `use` a page of its console. */
async function withShop(env: object, use: (shop) => Promise<void>) {
  const [system, browser] = await Promise.all([testSystem({ fleet: null, env }), launchBrowser()]);
  const app = ['--app', fixture('shop.mjs')];
  const up = system.start(['up', ...app]);
  try {
    await until(() => up.printed.stdout.includes('Quadrille is ready'), 'the shop to start', 60_000);
    const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
    const errors: string[] = [];
    page.on('pageerror', (error) => errors.push(String(error)));
    page.on('console', (message) => message.location().url.includes('/api/') || errors.push(message.text()));
    await use({
      page,
      errors,
      system,
      cli: (...args: string[]) => system.cli([...args, ...app]),
      see: (text: string, within = 'main') => page.locator(within).getByText(text).first().waitFor(),
      tabs: async () => (await page.locator('.bar nav a').allInnerTexts()).map((text) => text.trim()),
    });
  } finally {
    await Promise.all([browser.close(), up.stop()]);
    await system.close();
  }
}

browserTest('shows the flow, repairs a dead letter and traces its key, with no word of drones', () =>
  withShop({}, async ({ page, errors, system, cli, see, tabs }) => {
    const requested = new Set<string>();
    page.on('request', (request) => requested.add(request.url().slice(system.url.length)));
    const press = (name: string) => page.getByRole('button', { name, exact: true }).click();

    await page.goto(system.url);
    await page.getByRole('link', { name: 'Events from orders to payments' }).click();
    await see('shop.placed', '.selection');
    assert.equal(await tabs(), ['Flow', 'Dead letters', 'Trace']);

    assert.is((await cli('call', 'orders', 'place', JSON.stringify({ orderId: KEY, card: 'expired' }))).code, 0);
    await page.keyboard.press('2');
    await page.locator('.row-link', { hasText: 'shop.placed' }).click();
    await page.getByRole('link', { name: KEY }).click();
    await see('Why is it stuck?');
    await see('the card has expired', '.waits');
    await page.getByRole('link', { name: 'Repair' }).click();
    await press('Edit');
    await page.getByRole('textbox').fill(JSON.stringify({ orderId: KEY, card: 'new' }));
    await press('Replay the edit');
    await see('The replay succeeded');

    assert.is((await system.http('GET', '/api/trace/nobody')).status, 404);
    await page.keyboard.press('3');
    await see('Type a key');
    await page.keyboard.press('/');
    await page.keyboard.type('nobody\n');
    await see('Nothing is known of this key');
    await page.getByRole('searchbox').fill(KEY);
    await page.keyboard.press('Enter');
    await see('shop.paid', '.timeline');

    // An address typed by hand leaves these characters unescaped.
    await page.goto(`${system.url}/#/trace/${KEY}`);
    await page.reload();
    await see('shop.paid', '.timeline');

    for (const path of requested) {
      assert.not.match(path, DRONE_WORDS);
      assert.is(DRONE_WORDS.exec(JSON.stringify(await system.get(path)))?.[0], undefined, path);
    }
    assert.equal(errors, []);
  }),
);

browserTest("shows an application's view from one plain file, and outlives the mistakes in one", () => {
  const folder = tempDir();
  const module = join(folder, 'views.js');
  copyFileSync(fixture('shop-views.js'), module);
  return withShop({ SHOP_VIEWS: pathToFileURL(module).href }, async ({ page, errors, system, see, tabs }) => {
    await page.goto(system.url);
    await see('payments', '.graph');
    assert.equal(await tabs(), ['Flow', 'Dead letters', 'Trace', 'Lag']);
    await page.keyboard.press('4');
    await see('payments', '.facts');
    await page.getByRole('button', { name: 'Clicked 0' }).click();
    await see('Clicked 1');

    writeFileSync(join(folder, 'views.css'), 'h1 { color: rgb(1, 2, 3) }');
    await page.reload();
    assert.is(await page.locator('h1').evaluate((h1) => getComputedStyle(h1).color), 'rgb(1, 2, 3)');
    assert.equal(errors, []);

    const mistakes = {
      'export const views = [': "The application's views did not load",
      'export default []': 'must export a list named "views"',
      "export const views = [{ name: 'lag' }]": 'a title and a component',
      "export const views = [{ name: 'flow', title: 'Flow', component() {} }]": 'already a view named "flow"',
      "export const views = [{ name: 'lag', title: 'Lag', component() { throw Error('oops') } }]": 'failed: oops',
    };
    for (const [source, message] of Object.entries(mistakes)) {
      writeFileSync(module, source);
      await page.reload();
      await see(message, '[role=alert]');
    }
    await page.keyboard.press('1');
    await see('payments', '.graph');

    rmSync(module);
    await page.reload();
    await see('did not load', '[role=alert]');
    await see('payments', '.graph');
  });
});

test.run();
