import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { NatsBus } from '../../../internal/runtime/bus/nats-bus.ts';
import { consumerFilter, consumerOf, eventStream } from '../../../streams/topology.ts';
import { fleetOf } from '../../bench/load/city.ts';
import { tempDir } from '../../support/scratch.ts';
import { SERVICES, startCli, testSystem } from '../../support/system.ts';
import { until } from '../../support/wait.ts';
import { audit, complaints } from '../chaos/audit.ts';
import { Load } from '../chaos/load.ts';

const cluster = startCli(['cluster', '--nats-port', '0', '--data', tempDir()]);
const [, url] = await until(() => /export NATS_URL=(\S+)/.exec(cluster.printed.stdout), 'the cluster', 60_000);
const broker = { url: url.split(',')[0] } as any;
const cells = await Promise.all(
  ['east', 'west'].map(async (name) => {
    const env = { NATS_URL: url, QUADRILLE_CELL: name, QUADRILLE_REPLICAS: '3' };
    return { name, ...(await testSystem({ broker, fleet: fleetOf(480), env })) };
  }),
);

test('two cells on one cluster, given the very same requests, each pass the audit and keep to their own', async () => {
  const connection = await cells[0].nats();
  const heard = new Map<string, string>();
  connection.subscribe('*.delivery.>', {
    callback: (_, message) => heard.set(`${message.subject} ${message.json<any>().id}`, message.json<any>().subject),
  });
  await connection.flush();

  const [east, west] = await Promise.all(
    cells.map(async (cell) => {
      await cell.run(SERVICES);
      const load = new Load(cell.url);
      await load.bookUpTo(100).finally(() => load.close());
      assert.equal(complaints(await audit(cell.url, load)), []);
      const ids = [...heard].filter(([key]) => key.startsWith(`${cell.name}.`)).map(([, id]) => id);
      assert.equal(new Set(ids), new Set(load.accepted));
      return load.accepted;
    }),
  );
  assert.is(new Set([...east, ...west]).size, 200);
  assert.is((await cells[0].http('GET', `/api/deliveries/${west[0]}`)).status, 404);
});

test('each cell has streams of its own, and they, their consumers and the registry have three copies', async () => {
  const { streams, consumers } = await (await cells[0].nats()).jetstreamManager();
  const found = await streams.list().next();
  const ofEach = ['DELIVERY', 'NOTIFIER', 'QUADRILLE', 'QUADRILLE_REGISTRY'];
  assert.equal(
    found.map(({ config }) => config.name).sort(),
    ['EAST', 'WEST'].flatMap((cell) => ofEach.map((name) => `${cell}_${name}`)),
  );
  const readers = await consumers.list('WEST_DELIVERY').next();
  assert.is(readers.length, 7);
  for (const group of [...found, ...readers]) assert.is(group.cluster?.replicas?.length, 2);
});

test('a pull from a new, replicated consumer gets a whole batch of its backlog', async () => {
  const bus = await new NatsBus({ name: 'test', env: { NATS_URL: url } }).connect();
  const consumer = consumerOf(consumerFilter('reader', ['backlog.item']), { ackWait: 30_000, maxDeliver: 5 });
  const backlog = Array.from({ length: 20 }, () => ({ subject: 'backlog.item', body: '{}' }));
  try {
    await bus.createStream(eventStream(consumer.stream, { replicas: 3 }));
    // A new stream can be reported as made before our node has heard where its messages go.
    await until(() => bus.publish(backlog), 'the stream to take the backlog');
    await bus.createConsumer(consumer, 1);
    const seqs: number[] = [];
    const ending = await new Promise((end) => {
      const onDelivery = ({ seq }) => seqs.push(seq);
      bus.pull(consumer, { onDelivery, onEnd: () => end('filled'), onTrouble: end }).request(5);
    });
    assert.equal([ending, seqs], ['filled', [1, 2, 3, 4, 5]]);
  } finally {
    await bus.close();
  }
});

test('stopping the command stops its nodes', async () => {
  const pids = /processes ([\d, ]+);/.exec(cluster.printed.stdout)![1].split(', ').map(Number);
  await Promise.all(cells.map((cell) => cell.close()));
  assert.is((await cluster.stop()).code, 0);
  assert.is(pids.length, 3);
  for (const pid of pids) assert.throws(() => process.kill(pid, 0));
});

test.run();
