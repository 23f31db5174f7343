// The dialogs, banners and tables that every view is made of.
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { browserTests, PHONE } from '../../support/browser.ts';
import { until } from '../../support/wait.ts';
import { startWorkshop } from './workshop.ts';

const workshop = await startWorkshop();
const { inChromium } = browserTests(() => workshop.url);
test.after(() => workshop.close());

/** Holds each order that the page sends, until the test answers it. */
async function holdOrders(page) {
  const held = [];
  await page.route('**/api/orders', (route) => void held.push(route));
  return () => until(() => held.shift(), 'an order');
}

const refuse = (route, detail: string, field?: string) => route.fulfill({ status: 400, json: { detail, field } });
const typed = (page) =>
  page.locator('dialog form').evaluate((form) => [form.customerName.value, form.size.value, form.urgent.checked]);

inChromium('keeps a form through Escape, a digit and a reload, until it is sent or cleared', async (tab) => {
  const { page, open, press, fill, see } = tab;
  const nextOrder = await holdOrders(page);
  await open('orders');
  await press('Order');
  await fill({ customerName: 'acme' });
  await page.getByLabel('Size').selectOption('Large');
  await page.getByRole('checkbox').check();
  await page.evaluate('document.activeElement.blur()');
  await page.keyboard.press('1');
  await tab.escape();
  assert.match(page.url(), /orders$/);
  await page.reload();
  await press('Order');
  assert.equal(await typed(page), ['acme', 'Large', true]);
  await press('Start again');
  assert.equal(await typed(page), ['', 'Small', false]);

  await fill({ customerName: 'acme' });
  await press('Send');
  await (await nextOrder()).fulfill({ json: {} });
  await see('Ordered.', '.notice');
  assert.is(await page.evaluate('document.activeElement.textContent'), 'Order');
  await press('Order');
  assert.equal(await typed(page), ['', 'Small', false]);
});

inChromium("words a refusal as the form does, and keeps it and the button in a phone's sight", async (tab) => {
  const { page, open, press, see } = tab;
  const nextOrder = await holdOrders(page);
  await page.setViewportSize(PHONE);
  await open('orders');
  await press('Order');
  await press('Send');
  const detail = 'order.customerName: "customerName" has no size until 2099-12-31T15:00:00.000Z';
  await refuse(await nextOrder(), detail, 'order.customerName');
  await see(/^Customer: "customerName" has no size until Jan\s1,\s2100,\s00:00:00\.$/, 'dialog');
  await page.locator('[name=customerName]:focus').waitFor();
  for (const part of [page.getByRole('alert'), page.getByRole('button', { name: 'Send' })]) {
    const { y, height } = await part.boundingBox();
    assert.ok(y > 0 && y + height < PHONE.height);
  }
});

inChromium(
  'shows an error that comes after the dialog has gone, and sends a lost request under one key',
  async (tab) => {
    const { page, open, press, fill, see } = tab;
    const nextOrder = await holdOrders(page);
    const keyOf = (route) => route.request().headers()['idempotency-key'];
    await open('orders');
    await press('Order');
    await fill({ customerName: 'acme' });
    await press('Send');
    const lost = await nextOrder();
    await press('Close');
    await page.keyboard.press('1');
    await see('Flow', 'h1');
    await lost.abort();
    await see('Order: The gateway did not answer, so this may or may not have taken effect.', '.notice');
    await press('Dismiss');
    await page.locator('.notice').waitFor({ state: 'detached' });

    await page.goBack();
    await press('Order');
    await press('Send');
    const again = await nextOrder();
    assert.is(keyOf(again), keyOf(lost));
    await refuse(again, 'sold out');
    await see('Sold out', 'dialog');
    await press('Send');
    assert.is.not(keyOf(await nextOrder()), keyOf(lost));
  },
);

inChromium('asks first when a review has something to say, and again after a change', async (tab) => {
  const { page, open, press, fill, see } = tab;
  const nextOrder = await holdOrders(page);
  await open('orders');
  await press('Order');
  await page.getByLabel('Size').selectOption('Huge');
  await page.getByRole('button', { name: 'Send' }).dblclick();
  await see('That is very large', 'dialog');
  await fill({ customerName: 'changed' });
  await press('Send');
  await press('Send anyway');
  assert.equal((await nextOrder()).request().postDataJSON(), { customerName: 'changed' });
});

inChromium('a dismissed banner stays away', async ({ page, open, press, see }) => {
  await open('orders');
  await press('Dismiss');
  await page.reload();
  await see('Orders', 'h1');
  assert.is(await page.locator('.banner').count(), 0);
});

inChromium('rows keep their place under the pointer, and stay true', async ({ page, open, see, rows }) => {
  const statuses = { a: 'open', b: 'open', c: 'open' };
  await page.route('**/api/orders', (route) => {
    const items = Object.entries(statuses).map(([id, status]) => ({ id, status }));
    return route.fulfill({ json: { items: items.filter(({ status }) => status === 'open') } });
  });
  await page.route('**/api/orders/a', (route) => route.fulfill({ json: { id: 'a', status: statuses.a } }));
  await page.route('**/api/orders/b', (route) => route.fulfill({ status: 503, json: {} }));
  await open('orders/open');
  await page.getByText('c open').hover();
  Object.assign(statuses, { a: 'paid', b: 'paid' });
  await see('a paid');
  assert.equal(await page.locator('td').allInnerTexts(), ['a paid', 'b ?', 'c open']);
  await page.locator('h1').hover();
  await rows(1);
});

// Last, as the gateway needs keys from here on.
inChromium(
  'asks for an operator key once keys exist, keeps it for the tab, and keeps the form meanwhile',
  async (tab) => {
    const { page, open, press, fill, see } = tab;
    await open('orders');
    await press('Order');
    await fill({ customerName: 'acme' });
    const newKey = async (...args) => (await workshop.cli(['keys', 'add', ...args])).stdout.trim();
    const [owners, operators] = [await newKey('--owner', 'acme'), await newKey('--operator')];
    const enter = async (key: string) => {
      await page.locator('[name=key]:focus').waitFor();
      await page.keyboard.type(`${key}\n`);
    };
    await enter('wrong');
    await see('That key is unknown');
    await enter(owners);
    await see("needs an operator's key");
    await enter(operators);
    await see('Needs attention', '.bar');
    assert.equal(await typed(page), ['acme', 'Small', false]);
    await page.reload();
    await see('Needs attention', '.bar');
    assert.not.match(await page.evaluate('JSON.stringify(localStorage) + document.cookie'), operators);
    await press('Forget the key');
    await page.getByLabel('Operator key').waitFor();
    assert.is(await page.evaluate('sessionStorage.length'), 0);
  },
);

test.run();
