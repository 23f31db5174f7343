import { connect } from 'nats';
import * as assert from 'uvu/assert';
import { folderInstallation } from '../../internal/platform/data/data-folder.ts';
import { systemClock } from '../../internal/runtime/api/clock.ts';
import { NatsBus } from '../../internal/runtime/bus/nats-bus.ts';
import { Host } from '../../internal/runtime/host.ts';
import { openDurable, storePath } from '../../internal/runtime/store/files.ts';
import { consumerName } from '../../streams/topology.ts';
import { localBroker } from '../support/broker.ts';
import { tempDir } from '../support/scratch.ts';
import { until } from '../support/wait.ts';
import { Sent, send } from './fixtures/toy.ts';

export const NOTER_CONSUMER = consumerName('noter', Sent.type);
/** As `checkpointEvery`: the service never records how far it has come. */
export const NEVER = 3_600_000;

export const names = (count: number, prefix = 'n') => Array.from({ length: count }, (_, i) => `${prefix}${i}`);

export type Rig = Awaited<ReturnType<typeof setUp>>;

/** A test with a broker of its own, whose services run in this process on real files. */
export const rigged =
  (play: (rig: Rig) => Promise<void>, brokerArgs: string[] = []) =>
  async () => {
    const rig = await setUp(brokerArgs);
    await play(rig).finally(rig.close);
  };

async function setUp(brokerArgs: string[]) {
  const broker = await localBroker(brokerArgs);
  const data = tempDir();
  const client = await connect({ servers: broker.url, maxReconnectAttempts: -1, reconnectTimeWait: 20 });
  const started: { crash(): Promise<void> }[] = [];

  function start(service, { folder = data, checkpointEvery = 50, clock = systemClock, ...policy } = {} as Options) {
    const db = openDurable(storePath(folder, service.name));
    const bus = new NatsBus({ name: service.name, env: { NATS_URL: broker.url } });
    const logged: string[] = [];
    const note = (fields, message) => void logged.push(`${message} ${JSON.stringify(fields)}`);
    const log = { level: 'info', debug() {}, info: note, warn: note, error: note, child: () => log };
    const host = Host.start({
      service,
      db,
      bus,
      log,
      clock,
      checkpointEvery,
      policy: { ackWait: 30_000, maxDeliver: 8, ...policy },
      proposeInstallation: () => folderInstallation(folder),
    });
    const refusal = host.ended.then(
      () => undefined,
      (error) => error.message,
    );
    let refused: string | undefined;
    void refusal.then((reason) => (refused = reason));
    void bus.connectPatiently();
    const { store } = host;
    const notes = () => db.all<{ name: string }>('SELECT name FROM notes').map(({ name }) => name);
    const caughtUp = () => host.trouble === undefined && host.sync.consumers.every((feed) => feed.drained);
    const stop = async () => {
      if (!db.connection.open) return;
      await host.stop();
      await bus.close();
      db.close();
    };
    const running = {
      host,
      store,
      logged,
      notes,
      stop,
      /** Why it will not run. Nothing if it does. */
      refusal: () => Promise.race([refusal, host.ready.then(() => undefined)]),
      refused: () => refused,
      /** Cut off from the broker, it has no way to say or save anything more. */
      crash: () => bus.close().then(stop),
      send: (sent: string[]) => host.call(send, sent),
      rows: (table: string) =>
        table === 'runtime_outbox'
          ? [...store.outbox.after(0)].length
          : db.get<{ n: number }>(`SELECT count(*) AS n FROM ${table}`).n,
      deadLetters: () => store.deadLetters.list({ limit: 1000 }),
      caughtUp: () => until(caughtUp, `${service.name} to catch up`),
      /** Resolves once its store has a receipt for all that it has emitted. */
      recorded: () => until(() => store.receipts.latest('TOY')?.through === store.outbox.lastSeq, 'the last receipt'),
      /** Waits for these names, and then holds it to one effect for each and no dead letter. */
      async notesOnce(expected: string[]) {
        await until(() => new Set(notes()).size >= expected.length && caughtUp(), `${expected.length} notes`, 40_000);
        assert.equal(notes().sort(), [...expected].sort());
        assert.equal(running.deadLetters(), []);
      },
    };
    started.push(running);
    return running;
  }

  const manager = await client.jetstreamManager();
  return {
    broker,
    data,
    client,
    manager,
    start,
    async run(service, options?: Options) {
      const running = start(service, options);
      assert.is(await running.refusal(), undefined);
      return running;
    },
    /** Publishes as an outside client would. */
    publish: (body: unknown) => client.jetstream().publish(Sent.type, JSON.stringify(body)),
    /** How many messages the stream holds on a subject. */
    async held(subject = Sent.type): Promise<number> {
      return (await manager.streams.info('TOY', { subjects_filter: subject })).state.subjects?.[subject] ?? 0;
    },
    /** Kills the broker, lets `damage` at its files, and starts it again. */
    async restartBroker(damage = (_storeDir: string): unknown => undefined) {
      await broker.kill();
      await damage(broker.storeDir);
      await broker.start();
      await until(async () => (await client.rtt()) >= 0, 'the client to reconnect');
    },
    async close() {
      await Promise.all(started.map((running) => running.crash()));
      await client.close();
      await broker.kill();
    },
  };
}

interface Options {
  folder?: string;
  checkpointEvery?: number;
  clock?: typeof systemClock;
  ackWait?: number;
  maxDeliver?: number;
  retention?: number;
  maxBytes?: number;
}

export function blockFor(milliseconds: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);
}

/** The system's clock, which a test can put forward. */
export function skippingClock() {
  let skipped = 0;
  return {
    ...systemClock,
    now: () => Date.now() + skipped,
    skip(milliseconds: number): void {
      skipped += milliseconds;
    },
  };
}
