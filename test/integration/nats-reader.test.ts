import assert from 'node:assert/strict';
import { connect, type NatsConnection } from '@nats-io/transport-node';
import { test } from 'uvu';
import { NatsReader, type Received } from '../../internal/runtime/bus/nats-reader.ts';
import { testBroker } from '../support/broker.ts';
import { until } from '../support/wait.ts';

let broker: Awaited<ReturnType<typeof testBroker>>;
let connection: NatsConnection;
let reader: NatsReader;

test.before(async () => {
  broker = await testBroker();
  connection = await connect({ servers: broker.url, reconnectTimeWait: 10 });
  reader = new NatsReader(connection);
});
test.after(async () => {
  await connection.close();
  await broker.stop();
});

/** As if the socket had read these bytes. */
const feed = (bytes: Buffer) => (connection as any).protocol.parser.parse(bytes);

test('messages arrive whole and in order, wherever the reads divide them', async () => {
  let seen: string[][] = [];
  const note = (_error: unknown, message: Received) => {
    assert.equal(Buffer.from(message.data).toString(), message.string());
    seen.push([message.subject, message.reply ?? '', message.headers?.get('Name') ?? '', message.string()]);
  };
  const ours = reader.subscribe('ours.*', note).getID();
  const theirs = connection.subscribe('theirs.*', { callback: note }).getID();
  await connection.flush();
  const messages = [
    [ours, 'ours.a', 'ack.1', '', '{"city":"Zürich"}'],
    [ours, 'ours.é', '', '', ''],
    [theirs, 'theirs.a', '', '', `x\r\nMSG ours.a ${ours} 1\r\ny\r\n`],
    [ours, 'ours.b', '7', 'value', `\r\nMSG ours.a ${ours} 1\r\ny\r\n`],
    [theirs, 'theirs.b', 'ack.2', 'value', 'z'],
    [ours, 'ours.c', '', 'value', ''],
  ] as const;
  const frames = messages.map(([id, subject, reply, header, body]) => {
    const headers = header && `NATS/1.0\r\nName: ${header}\r\n\r\n`;
    const words = [
      header ? 'HMSG' : 'MSG',
      subject,
      id,
      reply,
      header && headers.length,
      Buffer.byteLength(headers + body),
    ];
    return `${words.filter((word) => word !== '').join(' ')}\r\n${headers}${body}\r\n`;
  });
  const bytes = Buffer.from(frames.join('+OK\r\n'));
  const expected = messages.map(([, ...fields]) => fields);
  for (let first = 0; first <= bytes.length; first++) {
    for (const second of [first + 1, first + 2, first + 20, bytes.length]) {
      seen = [];
      for (const part of [bytes.subarray(0, first), bytes.subarray(first, second), bytes.subarray(second)]) feed(part);
      assert.deepEqual(seen, expected, `divided at ${first} and ${second}`);
    }
  }
});

test('a subscription that has ended gets nothing more, even from the same read', () => {
  const seen: string[] = [];
  const subscription = reader.subscribe('once', (_error, message) => {
    seen.push(message.string());
    subscription.unsubscribe();
  });
  feed(Buffer.from(['a', 'b'].map((body) => `MSG once ${subscription.getID()} 1\r\n${body}\r\n`).join('')));
  assert.deepEqual(seen, ['a']);
});

test('half of a message is forgotten at a reconnect', async () => {
  const seen: string[] = [];
  const id = reader.subscribe('again', (_error, message) => seen.push(message.string())).getID();
  await connection.flush();
  feed(Buffer.from(`MSG again ${id} 100\r\nhalf`));
  const statuses = connection.status();
  await connection.reconnect();
  for await (const { type } of statuses) if (type === 'reconnect') break;
  connection.publish('again', 'whole');
  await until(() => seen.length > 0, 'the message');
  assert.deepEqual(seen, ['whole']);
});

test.run();
