// The recipient's page. It loads nothing else, and holds no text of any user's: only fixed words, times and numbers.
import { createHash } from 'node:crypto';
import { z } from 'zod';
import { isFinal, position, SHOWN_STATUSES, type ShownStatus } from '../../../streams/delivery/booking.ts';

export const tracking = z.object({
  status: z.enum(SHOWN_STATUSES),
  deliveryETA: z.iso.datetime({ offset: true }).optional().describe('After the drop-off, when that was'),
  waitingForDrone: z.literal(true).optional().describe('It waits for a drone that is out of service'),
  position: position.optional().describe('Only while the drone carries the package'),
});

export type Tracking = z.infer<typeof tracking>;

const REFRESH_SECONDS = 10;
const STEPS = ['Booked', 'Being collected', 'On its way', 'Delivered'];

/** `step` counts from 1. Without one, the page shows no progress. */
const WORDS: Record<ShownStatus, { title: string; note?: string; step?: number }> = {
  pending: { title: 'Your delivery is being arranged', step: 1 },
  scheduled: { title: 'Your delivery is booked', step: 1 },
  headedToPickup: { title: 'A drone is collecting your package', step: 2 },
  headedToDropoff: { title: 'Your package is on its way', step: 3 },
  awaitingConfirmation: { title: 'Your package has arrived', note: 'Its receipt has yet to be confirmed.', step: 4 },
  completed: { title: 'Your package has been delivered', step: 4 },
  cancelled: { title: 'This delivery was cancelled', note: 'The sender can tell you more.' },
  failed: { title: 'This delivery could not be completed', note: 'Please contact the sender.' },
  unknown: { title: 'Tracking is not available right now', note: 'This page keeps trying.' },
};

const WAITING = { title: 'Your delivery is waiting for a drone', note: 'A new time will be shown here.' };

const NOT_FOUND = {
  title: 'This tracking link is not valid',
  note: 'Check that you have all of it, or ask the sender.',
};

const STYLE = `
:root { color-scheme: light dark; --accent: #0b63ce; --faint: #59636e; --line: #d1d9e0 }
@media (prefers-color-scheme: dark) { :root { --accent: #6cb2ff; --faint: #a3adb8; --line: #444c56 } }
body { max-width: 28rem; margin: 0 auto; padding: 2.5rem 1.5rem; font: 1.0625rem/1.45 system-ui, sans-serif }
h1 { margin: 0 0 1.5rem; font-size: 1.625rem; line-height: 1.2 }
p { margin: 0 0 1.5rem; color: var(--faint) }
strong { display: block; color: CanvasText; font-size: 1.375rem }
ol { margin: 0 0 1.5rem; padding: 0; list-style: none }
li { padding: .6rem 1rem; border-left: .3rem solid var(--line); color: var(--faint) }
li.reached { border-color: var(--accent); color: CanvasText }
li[aria-current] { font-weight: 700 }`;

/** Shows times in the reader's zone, and fetches the page again while it is in view and the delivery has not ended. */
const SCRIPT = `
const main = document.querySelector('main');
function localise(root) {
  for (const time of root.querySelectorAll('time')) {
    const date = new Date(time.dateTime);
    const isToday = date.toDateString() === new Date().toDateString();
    time.textContent = date.toLocaleString([], { dateStyle: isToday ? undefined : 'medium', timeStyle: 'short' });
  }
}
async function refresh() {
  if (document.hidden || !main.querySelector('[data-live]')) return;
  const notice = document.getElementById('stale');
  try {
    const response = await fetch(location.href, { headers: { accept: 'text/html' } });
    const page = new DOMParser().parseFromString(await response.text(), 'text/html');
    const fresh = page.querySelector('main > section');
    localise(fresh);
    if (!fresh.isEqualNode(main.firstElementChild)) main.replaceChildren(fresh);
    document.title = page.title;
    notice.hidden = true;
  } catch {
    notice.hidden = false;
  }
}
localise(main);
setInterval(refresh, ${REFRESH_SECONDS * 1000});
document.addEventListener('visibilitychange', refresh);`;

const hashOf = (source: string) => `'sha256-${createHash('sha256').update(source).digest('base64')}'`;

export const PAGE_HEADERS = {
  'content-security-policy': [
    "default-src 'none'",
    `script-src ${hashOf(SCRIPT)}`,
    `style-src ${hashOf(STYLE)}`,
    "connect-src 'self'",
    'img-src data:',
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
  ].join('; '),
  'cache-control': 'no-store',
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
  'x-robots-tag': 'noindex, nofollow',
  vary: 'Accept',
};

function timeOf(moment: string): string {
  const utc = new Date(moment).toISOString();
  return `<time datetime="${utc}">${utc.slice(0, 10)} ${utc.slice(11, 16)} UTC</time>`;
}

function detailsOf({ status, deliveryETA, position }: Tracking): string {
  const { step } = WORDS[status];
  if (!step) return '';
  const steps = STEPS.map(
    (name, i) => `<li${i < step ? ' class="reached"' : ''}${i + 1 === step ? ' aria-current="step"' : ''}>${name}</li>`,
  );
  const place = position && `${position.latitude.toFixed(4)}, ${position.longitude.toFixed(4)}`;
  return [
    deliveryETA && `<p>${step === STEPS.length ? 'Arrived' : 'Expected'} <strong>${timeOf(deliveryETA)}</strong></p>`,
    `<ol>${steps.join('')}</ol>`,
    position && `<p>Drone's position at ${timeOf(position.time)} <strong>${place}</strong></p>`,
  ].join('');
}

/** Without a delivery, it is the page for a link that leads to none. */
export function trackingPage(found: Tracking | undefined): string {
  const { title, note } = found?.waitingForDrone ? WAITING : found ? WORDS[found.status] : NOT_FOUND;
  const isLive = found !== undefined && !isFinal(found.status);
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="robots" content="noindex, nofollow">
${isLive ? `<noscript><meta http-equiv="refresh" content="${REFRESH_SECONDS}"></noscript>` : ''}
<title>${title}</title>
<link rel="icon" href="data:,">
<style>${STYLE}</style>
</head>
<body>
<main aria-live="polite"><section${isLive ? ' data-live' : ''}>
<h1>${title}</h1>${note ? `<p>${note}</p>` : ''}${found ? detailsOf(found) : ''}
</section></main>
<p id="stale" role="status" hidden>There is no connection, so this may be out of date.</p>
<script>${SCRIPT}</script>
</body>
</html>
`;
}
