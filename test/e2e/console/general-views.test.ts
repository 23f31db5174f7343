// Dead letters, the flow and the trace, in real browsers against real services.
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { browserTests, PHONE } from '../../support/browser.ts';
import { until } from '../../support/wait.ts';
import { startWorkshop } from './workshop.ts';

const MARKUP = '<img src=x onerror=alert(1)><b id=injected>&amp;</b>';

const workshop = await startWorkshop();
const { call, fail, get, http } = workshop;
const { inChromium, inBothBrowsers } = browserTests(() => workshop.url);
test.before.each(() => workshop.dropAll());
test.after(() => workshop.close());

const failsAgain = async ({ id, attempts }) => {
  await http('POST', `/api/deadletters/${id}/replay`);
  await until(async () => (await get(`/api/deadletters/${id}`)).attempts > attempts, 'the replay to fail');
};

test('serves its files under a strict policy, and not again while they are unchanged', async () => {
  const policy = (await http('GET', '/')).headers.get('content-security-policy');
  assert.match(policy, "default-src 'none'");
  assert.match(policy, "frame-ancestors 'none'");
  assert.not.match(policy, /unsafe|\*|https?:/);

  const etag = (await http('GET', '/console/main.js')).headers.get('etag');
  assert.is((await http('GET', '/console/main.js', undefined, { 'if-none-match': etag })).status, 304);
});

inBothBrowsers('drops only the letters that it counted', async ({ open, see, press }) => {
  const counted = await fail(4, () => ({ fault: 'no ink' }));
  await open('deadletters?service=worker');
  await press('Drop all');
  await failsAgain(counted);
  await fail(20, () => ({ fault: 'no ink' }));
  await see('24', '.groups');
  await see('Drop 4 dead letters?', 'dialog');
  await press('Drop them');
  await see('Dropped 3 dead letters. The other 1 had been replayed', '.notice');
  assert.is(await workshop.total(), 21);
});

inBothBrowsers('repairs a letter, keeping the edit and the real reason, and leads to what came of it', async (tab) => {
  const { page, open, see, press, follow } = tab;
  const { key } = await fail(1, () => ({ fault: MARKUP }));
  await open('deadletters');
  await page.locator('.row-link').click();
  await see(MARKUP, 'pre');
  await press('Edit');
  const editor = page.getByRole('textbox');
  await editor.fill('{"jobId": 7}');
  await press('Replay the edit');
  await see('jobId', '[role=alert]');
  await see(MARKUP, '.banner');
  assert.is(await page.locator('#injected, main img').count(), 0);

  await page.keyboard.press('1');
  await see('Flow', 'h1');
  await page.goBack();
  assert.is(await editor.inputValue(), '{"jobId": 7}');

  await editor.fill(JSON.stringify({ jobId: key, fault: 'no paper' }));
  await press('Replay the edit');
  await see('The last edit failed too: no paper');
  await see(MARKUP, '.banner');
  await press('Continue the last edit');
  await editor.fill((await editor.inputValue()).replace('no paper', ''));
  await press('Replay the edit');
  await follow('See what came of it');
  await see('job.done', '.timeline');
  assert.not.match(await page.locator('.timeline').innerText(), 'quadrille.replay');
});

inChromium('a letter that failed again while its drop was being confirmed stays', async ({ open, see, press }) => {
  const letter = await fail(1, () => ({ fault: 'no ink' }));
  await open(`deadletters/${letter.id}`);
  await press('Drop');
  await failsAgain(letter);
  await press('Drop it');
  await see('has failed again since you read it', 'dialog');
  await press('Close');
  await see('It was replayed, and failed again');
  await press('Drop');
  await press('Drop it');
  await see('No dead letters');
  await open(`deadletters/${letter.id}`);
  await see('It was dropped');
});

inChromium('shows a letter while it is being replayed', async ({ page, open, see, follow, press }) => {
  const { id, key } = await fail(1, () => ({ fault: 'no ink' }));
  await http('POST', `/api/deadletters/${id}/replay`, { data: { jobId: key, fault: 'busy today' } });
  await open('deadletters');
  await follow('Being replayed');
  await page.locator('.row-link').click();
  await see('worker will try again. Busy today.');
  assert.is(await page.getByRole('button', { name: /Replay/ }).count(), 0);
  await press('Drop');
  await press('Drop it');
  await see('once the replay is a minute old', 'dialog');
  assert.is((await http('DELETE', `/api/deadletters/${id}`)).status, 409);
  await call('worker.mend', 'busy today');
  await see('The replay succeeded');
});

inChromium('groups by pattern or by the name that a handler gives, with true totals', async (tab) => {
  const { page, open, see, press, follow } = tab;
  await fail(300, (i) => ({ fault: `shelf ${i} is empty` }));
  await fail(210, (i) => ({ fault: 'answered 500', group: `https://shop-${i}.example/hook` }));
  await open('deadletters');
  await see(/Other causes\s*11/, '.groups');
  await follow(/^worker 510/);
  await press('Drop all');
  await see('Drop 510 dead letters?', 'dialog');
  await press('Close');
  await follow('shelf # is empty 300');
  await see('One cause');
  await press('Replay all');
  await see('Replay 300 dead letters?', 'dialog');
  await press('Close');
  await open(`deadletters?service=worker&cause=${encodeURIComponent('https://shop-209.example/hook')}`);
  await tab.rows(1);
  await press('Replay all');
  await press('Replay them');
  await see('Replaying 1 dead letter.', '.notice');
  await follow('Follow the replays');
  await see('None is being replayed now');
  assert.match(page.url(), 'replaying=true');
  await workshop.reaches(510);
});

inBothBrowsers('pages, and goes back to the same place', async ({ page, open, see, follow, rows }) => {
  await fail(49, () => ({ fault: 'no ink' }));
  const scrolled = () => page.evaluate('Math.round(scrollY)');
  await open('deadletters');
  const last = page.locator('.row-link').nth(24);
  await last.scrollIntoViewIfNeeded();
  await page.evaluate('scrollTo(0, document.body.scrollHeight)');
  const [top, href] = [await scrolled(), await last.getAttribute('href')];
  assert.ok(top > 300);
  await last.click();
  await see('Payload');
  assert.is(await scrolled(), 0);
  await page.goBack();
  await until(async () => (await scrolled()) === top, 'the same scroll position');
  assert.is(await page.evaluate('document.activeElement.getAttribute("href")'), href);

  await follow('Older');
  await rows(24);
  assert.ok((await page.locator('tbody tr').first().boundingBox()).y > 0);
  assert.is(await page.evaluate('document.activeElement.tagName'), 'MAIN');
  await open('deadletters?cursor=0');
  await follow('Show the first page');
  await rows(25);
});

inBothBrowsers('shows gates, schedules, a replacement and attention items, and searches as one types', async (tab) => {
  const { page, open, see, follow, browser } = tab;
  const jobId = `quote for ${browser}`;
  await call('desk.quote', { jobId });
  await open('flow?service=credit');
  await see('gate, replaced', '.graph');
  await see('new-credit', '.selection');
  await see(/\d job.quoted events?, the oldest/, '.selection');
  await follow(/^desk/);
  await see('tidy-up: 0 9 1 1 * (Europe/Paris)', '.selection');
  await see('Needs attention', '.selection');
  await see(/open since Mar\s2,\s2020,\s00:00:00/, '.selection');

  await page.keyboard.press('3');
  await see('Type a key');
  await page.keyboard.press('/');
  await page.keyboard.type('quote');
  await see('Nothing is known of this key');
  await page.keyboard.type(` for ${browser}`);
  await see('Gate', '.waits .badge');
  await page.goBack();
  await see('Type a key');
  assert.is(await page.getByRole('searchbox').inputValue(), '');
});

inChromium('cuts nothing off at 1024 px or on a phone', async ({ page, open, see }) => {
  const { id, key } = await fail(2, () => ({ fault: `no ${'very '.repeat(40)}long ink` }));
  const screens = {
    flow: 'Condition',
    'flow?service=worker': 'Hears',
    deadletters: 'Given up',
    [`deadletters/${id}`]: 'Payload',
    [`trace/${key}`]: 'Timeline',
  };
  for (const [address, text] of Object.entries(screens)) {
    await open(address);
    await see(text);
    for (const size of [{ width: 1024, height: 768 }, { width: 900, height: 768 }, PHONE]) {
      await page.setViewportSize(size);
      const tooWide = await page
        .locator('html, .card:not(.graph)')
        .evaluateAll((all) => all.filter((it) => it.scrollWidth > it.clientWidth).length);
      assert.is(tooWide, 0, `${address} at ${size.width}`);
    }
  }
});

inChromium('shows a payload that is too deep to indent', async ({ page, open, see }) => {
  (await workshop.nats()).publish('job.submitted', '['.repeat(20_000) + ']'.repeat(20_000));
  await open('deadletters');
  await page.locator('.row-link').click();
  await see('[[[[', 'pre');
});

inChromium('asks nothing while its tab is hidden', async ({ page, open, see }) => {
  await page.clock.install();
  await open('flow');
  await see('worker', '.graph');
  const hide = (hidden: boolean) =>
    page.evaluate(`Object.defineProperty(document, 'hidden', { value: ${hidden}, configurable: true });
                   document.dispatchEvent(new Event('visibilitychange'))`);
  await hide(true);
  await page.evaluate('{ const real = fetch; window.asked = 0; fetch = (...all) => (asked++, real(...all)) }');
  await page.clock.fastForward('05:00');
  assert.is(await page.evaluate('asked'), 0);
  await hide(false);
  assert.ok((await page.evaluate('asked')) > 0);
});

test.run();
