// The ceiling: a booking's four publishes and five acknowledged deliveries, with no service behind them.
import { randomUUID } from 'node:crypto';
import { AckPolicy } from '@nats-io/jetstream';
import { freePort } from '../../support/scratch.ts';
import { now } from '../load/clock.ts';
import { type Listener, openWire } from '../load/wire.ts';
import { costOf, fullLoad, warmUp } from '../phases.ts';
import { manage, startBroker, startUp } from '../quadrille.ts';
import { printTable, spread } from '../report.ts';
import { Sandbox } from '../sandbox.ts';
import type { Settings } from '../settings.ts';

const STREAM = 'BARE';
const PAYLOAD = 'x'.repeat(900);
const IN_FLIGHT = 2000;
const PULL = 250;
const HOPS = 4;

/** Two consumers hear the first event. The last stands for the notifier, and starts another booking. */
const CONSUMERS = [
  { name: 'package', hears: 0, emits: 1 },
  { name: 'request', hears: 0 },
  { name: 'drone', hears: 1, emits: 2 },
  { name: 'delivery', hears: 2, emits: 3 },
  { name: 'notifier', hears: 3, emits: 0 },
];

/** Only the outcome carries an id, as in Quadrille. */
function publish(hop: number) {
  if (hop < HOPS - 1) return `PUB hop.${hop} stored ${PAYLOAD.length}\r\n${PAYLOAD}\r\n`;
  const head = `NATS/1.0\r\nNats-Msg-Id: ${randomUUID()}\r\n\r\n`;
  return `HPUB hop.${hop} stored ${head.length} ${head.length + PAYLOAD.length}\r\n${head}${PAYLOAD}\r\n`;
}

const pull = (name: string) =>
  `PUB $JS.API.CONSUMER.MSG.NEXT.${STREAM}.${name} to.${name} ${`${PULL}`.length}\r\n${PULL}\r\n`;

async function barePipeline(sandbox: Sandbox) {
  const port = await freePort();
  await startBroker(sandbox, port);
  await manage(port, async ({ streams, consumers }) => {
    await streams.add({ name: STREAM, subjects: ['hop.*'] });
    for (const { name, hears } of CONSUMERS) {
      const config = { filter_subject: `hop.${hears}`, ack_policy: AckPolicy.Explicit, max_ack_pending: -1 };
      await consumers.add(STREAM, { durable_name: name, ...config });
    }
  });

  let [started, wanted, stored, delivered] = [0, 0, 0, 0];
  const emit = (hop: number) => {
    if (hop === 0 && started === wanted) return;
    if (hop === 0) started++;
    wire.queue(publish(hop));
  };
  const listeners: Record<string, Listener> = {
    stored: (ack) => (ack.includes('"error"') ? sandbox.fail(new Error(ack)) : stored++),
  };
  for (const { name, emits } of CONSUMERS) {
    let received = 0;
    listeners[`to.${name}`] = (content, reply) => {
      if (!content.endsWith('x')) return sandbox.fail(new Error(`${name} was sent ${content}`));
      delivered++;
      wire.queue(`PUB ${reply} 0\r\n\r\n${++received % PULL === 0 ? pull(name) : ''}`);
      if (emits !== undefined) emit(emits);
    };
  }
  const wire = await openWire(port, listeners, sandbox.fail);
  sandbox.beforeClose(wire.close);
  for (const { name } of CONSUMERS) wire.queue(pull(name).repeat(4));

  return async (bookings: number) => {
    const start = now();
    wanted += bookings;
    for (let i = 0; i < IN_FLIGHT; i++) emit(0);
    wire.flush();
    const done = () => stored === HOPS * wanted && delivered === CONSUMERS.length * wanted;
    await sandbox.until('every message to be stored and delivered once', done, 120_000);
    return (1000 * bookings) / (now() - start);
  };
}

export async function broker(settings: Settings) {
  const { seconds, rounds } = settings;
  const runs: number[][] = [];
  while (runs.length < rounds) {
    const ours = await Sandbox.use(async (sandbox) => {
      const driver = await startUp(sandbox, settings);
      const load = await fullLoad(driver, (await warmUp(driver, seconds.warmUp)) * seconds.load);
      await driver.audit();
      return load.perSecond;
    });
    await Sandbox.use(async (sandbox) => {
      const carry = await barePipeline(sandbox);
      const count = Math.ceil((await carry(10_000)) * seconds.load);
      let bare = 0;
      const cost = await costOf(sandbox, count, async () => {
        bare = await carry(count);
      });
      runs.push([bare, cost.processes[0]?.cpu ?? 0, cost.driverCpu, ours, (100 * ours) / bare]);
    });
  }
  const head = ['Broker alone, bookings/s', 'Its CPU µs', "Its client's CPU µs", 'Quadrille, bookings/s', 'Share, %'];
  printTable('Against the broker carrying the same messages with no services', head, [
    head.map((_, column) => spread(runs.map((run) => run[column] ?? 0))),
  ]);
}
