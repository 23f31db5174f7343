// Drives the console in real browsers. Playwright speaks WebDriver BiDi to Firefox, so an ordinary build will do.
// Playwright is held at 1.64, as later versions send a command that Firefox ESR does not know yet.
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { type Browser, chromium, firefox, type Page } from 'playwright-core';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { until } from './wait.ts';

const onPath = (...names: string[]) =>
  names
    .flatMap((name) => (process.env.PATH ?? '').split(delimiter).map((folder) => join(folder, name)))
    .find(existsSync);

/** `CHROMIUM_BIN`, or else a Chromium on the PATH. The headless shell comes first, as it opens a page with least work. */
export const chromiumPath =
  process.env.CHROMIUM_BIN || onPath('chromium-headless-shell', 'chromium', 'chromium-browser', 'google-chrome');
const firefoxPath = process.env.FIREFOX_BIN || onPath('firefox-esr', 'firefox');

export const launchBrowser = () =>
  chromium.launch({ executablePath: chromiumPath, args: ['--disable-gpu', '--disable-quic'] });

const BROWSERS = {
  Chromium: { path: chromiumPath, launch: launchBrowser },
  Firefox: { path: firefoxPath, launch: () => firefox.launch({ channel: 'moz-firefox', executablePath: firefoxPath }) },
};

export const DESKTOP = { width: 1280, height: 800 };
export const PHONE = { width: 375, height: 667 };

/** Shortens the pauses between polls, in which a test would otherwise spend much of its time. Other timers stay. */
const QUICK_POLLS = `{
  const after = setTimeout;
  window.setTimeout = (act, ms, ...rest) => after(act, ms >= 500 && ms <= 3000 ? ms / 4 : ms, ...rest);
}`;

/** A page of the console at `url`, and what a user does there. */
function tabOf(page: Page, url: string) {
  const complaints: string[] = [];
  page.on('pageerror', (error) => complaints.push(String(error)));
  page.on('dialog', (dialog) => complaints.push(`a dialog opened: ${dialog.message()}`));
  page.on(
    'request',
    (sent) => /^data:/.test(sent.url()) || sent.url().startsWith(url) || complaints.push(`fetched ${sent.url()}`),
  );
  // Chromium reports policy violations here. It also logs each refusal from the API, which some tests ask for.
  page.on('console', (message) => {
    const refused = message.text().startsWith('Failed to load resource') && message.location().url.includes('/api/');
    if (!refused) complaints.push(message.text());
  });
  return {
    page,
    complaints,
    open: (address: string) => page.goto(`${url}/#/${address}`),
    see: (text: string | RegExp, within = 'main') => page.locator(within).getByText(text).first().waitFor(),
    press: (name: string) => page.getByRole('button', { name, exact: true }).click(),
    follow: (name: string | RegExp) => page.getByRole('link', { name }).first().click(),
    /** Closes the open dialog with Escape. It leaves the page only a moment later. */
    async escape() {
      await page.keyboard.press('Escape');
      await page.locator('dialog').waitFor({ state: 'detached' });
    },
    /** Fills in the open dialog's fields, by name. */
    async fill(fields: Record<string, string>) {
      for (const [name, value] of Object.entries(fields)) await page.locator(`dialog [name=${name}]`).fill(value);
    },
    rows: (wanted: number) => until(async () => (await page.locator('tbody tr').count()) === wanted, `${wanted} rows`),
  };
}

type Name = keyof typeof BROWSERS;
type Job = (tab: ReturnType<typeof tabOf> & { browser: Name }) => Promise<void>;

/**
 * Declares tests that each get a new tab on the gateway at `url()`, by default in the zone of Tokyo. They also fail on
 * any script error, policy violation or request to another origin. A missing browser skips its tests, or fails them if
 * CI is set.
 */
export function browserTests(url: () => string) {
  const launched = new Map<Name, Promise<Browser>>();
  test.after(() => Promise.allSettled([...launched.values()].map(async (browser) => (await browser).close())));

  function declare(browser: Name, title: string, job: Job, timezoneId = 'Asia/Tokyo') {
    const { path, launch } = BROWSERS[browser];
    if (!path && !process.env.CI) return test.skip(title, () => {});
    test(title, async () => {
      assert.ok(path, `${browser} is not on the PATH, and ${browser.toUpperCase()}_BIN is not set`);
      if (!launched.has(browser)) launched.set(browser, launch());
      const page = await (await launched.get(browser))?.newPage({
        viewport: DESKTOP,
        locale: 'en-US',
        timezoneId,
      });
      try {
        await page.addInitScript(QUICK_POLLS);
        const tab = tabOf(page, url());
        await job({ ...tab, browser });
        assert.equal(tab.complaints, []);
      } finally {
        await page.close();
      }
    });
  }

  return {
    inChromium: (title: string, job: Job, timeZone?: string) => declare('Chromium', title, job, timeZone),
    /** The job runs twice against one system. */
    inBothBrowsers(title: string, job: Job) {
      for (const browser of ['Chromium', 'Firefox'] as const) declare(browser, `${title}, in ${browser}`, job);
    },
  };
}
