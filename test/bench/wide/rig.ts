// `quadrille up` with every door open to the benchmark: HTTP, NATS and the command line.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { type Dispatcher, Pool } from 'undici';
import { freePort } from '../../support/scratch.ts';
import { fleetOf } from '../load/city.ts';
import { now } from '../load/clock.ts';
import { Driver, type Target } from '../load/driver.ts';
import { bodyOf, fieldIn } from '../load/requests.ts';
import { openWire } from '../load/wire.ts';
import { manage, NATS_SERVER } from '../quadrille.ts';
import type { Sandbox } from '../sandbox.ts';
import type { Settings } from '../settings.ts';

export const BOOK = '/api/deliveryrequests';
const OUTCOMES = ['scheduled', 'failed', 'cancelled', 'rescheduled'] as const;
export type Outcome = (typeof OUTCOMES)[number];

/** `extras` are further fields of the fleet file. */
export async function startRig(sandbox: Sandbox, settings: Settings, extras = {}) {
  const [port, natsPort] = [await freePort(), await freePort()];
  writeFileSync(join(sandbox.folder, 'fleet.json'), JSON.stringify({ ...fleetOf(settings.drones), ...extras }));
  const env = { QUADRILLE_DATA: 'data', NODE_OPTIONS: settings.nodeOptions };
  const clientEnv = { ...env, NATS_URL: `nats://127.0.0.1:${natsPort}` };
  const flags = ['--port', port, '--nats-port', natsPort, '--fleet', 'fleet.json', '--webhook-allow', '127.0.0.1'];
  const up = [settings.bin, 'up', ...flags.map(String)];
  sandbox.start('supervisor', process.execPath, up, { ...env, NATS_SERVER_BIN: NATS_SERVER });

  const pool = new Pool(`http://127.0.0.1:${port}`);
  sandbox.beforeClose(() => void pool.destroy());
  async function http(method: Dispatcher.HttpMethod, path: string, body?: object, headers = {}) {
    const response = await pool.request({ method, path, headers, body: body ? JSON.stringify(body) : null });
    const text = await response.body.text();
    assert(response.statusCode < 300, `${method} ${path} answered ${response.statusCode}: ${text}`);
    const answer = text ? JSON.parse(text) : {};
    assert(!answer.unavailable?.length, `${method} ${path} had no answer from ${answer.unavailable}`);
    return answer;
  }
  await sandbox.until('/readyz', async () => (await fetch(`http://127.0.0.1:${port}/readyz`)).ok);
  await sandbox.listening(natsPort);

  let booked: Parameters<Target['onBooked']>[0] = () => {};
  const hearing = (outcome: Outcome) => (event: string) => {
    if (outcome === 'scheduled') booked(fieldIn(event, 'packageId') ?? '', now(), fieldIn(event, 'subject'));
    if (rig.onOutcome) rig.onOutcome(outcome, event);
    else if (outcome === 'failed') sandbox.fail(new Error(`a booking failed: ${event}`));
  };
  const listeners = Object.fromEntries(OUTCOMES.map((outcome) => [`delivery.${outcome}`, hearing(outcome)]));
  const wire = await openWire(natsPort, listeners, sandbox.fail);
  sandbox.beforeClose(wire.close);

  const audit = (accepted: number) =>
    manage(natsPort, async ({ streams }) => {
      const stream = await streams.find('delivery.scheduled');
      const decided = async () => {
        const { subjects = {} } = (await streams.info(stream, { subjects_filter: 'delivery.*' })).state;
        return { scheduled: subjects['delivery.scheduled'] ?? 0, failed: subjects['delivery.failed'] ?? 0 };
      };
      await sandbox.until(`${accepted} outcomes`, () => decided().then((n) => n.scheduled + n.failed >= accepted));
      assert.deepEqual(await decided(), { scheduled: accepted - rig.refused, failed: rig.refused });
    });
  const onBooked: Target['onBooked'] = (listener) => {
    booked = listener;
  };
  const driver = new Driver(sandbox, { port, path: BOOK, onBooked, audit });

  const rig = {
    sandbox,
    settings,
    port,
    natsPort,
    driver,
    http,
    get: (path: string) => http('GET', path),
    /** Bookings that were rightly refused, which the audit allows for. */
    refused: 0,
    onOutcome: undefined as ((outcome: Outcome, event: string) => void) | undefined,
    /** The driver's next request, tagged with its number. It must be sent, as the audit counts it. */
    nextRequest() {
      const request = JSON.parse(bodyOf(driver.sent));
      request.packageInfo.tag = `${driver.sent++}`;
      return request;
    },
    publish(subject: string, body: string) {
      wire.queue(`PUB ${subject} ${body.length}\r\n${body}\r\n`);
      queueMicrotask(wire.flush);
    },
    start: (name: string, args: string[]) => sandbox.start(name, process.execPath, [settings.bin, ...args], clientEnv),
    /** Runs a command to its end, and returns what it printed. Any status but 0 is a failure. */
    async cli(...args: string[]) {
      const options = { cwd: sandbox.folder, env: clientEnv, timeout: 60_000 };
      return (await promisify(execFile)(process.execPath, [settings.bin, ...args], options)).stdout;
    },
  };
  await driver.book(1, 1);
  return rig;
}

export type Rig = Awaited<ReturnType<typeof startRig>>;
