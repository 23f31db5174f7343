import { deepEqual, equal, rejects } from 'node:assert/strict';
import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import { test } from 'uvu';
import { createSender } from '../../../internal/drones/services/notifier/sender.ts';
import { Targets } from '../../../internal/drones/services/notifier/targets.ts';
import { until } from '../../support/wait.ts';

const BODIES: Record<string, (response: ServerResponse) => unknown> = {
  open: (response) => response.flushHeaders(),
  trickling(response) {
    const timer = setInterval(() => response.write('.'), 10);
    response.on('close', () => clearInterval(timer));
  },
  endless(response) {
    const more = () => response.write(Buffer.alloc(1 << 16));
    response.on('drain', more);
    more();
  },
  reset: (response) => response.write('cut', () => response.destroy()),
};

const open = new Set<ServerResponse>();
const ports: unknown[] = [];
const server = createServer((request, response) => {
  const [, status, body] = request.url!.split('/');
  ports.push(request.socket.remotePort);
  open.add(response.on('close', () => open.delete(response)).writeHead(Number(status)));
  request.resume().on('end', () => (BODIES[body] ? BODIES[body](response) : response.end('OK')));
});
await once(server.listen(0, '127.0.0.1'), 'listening');
test.after(() => server.close().closeAllConnections());

const send = createSender(new Targets(['127.0.0.1']));

async function post(path: string) {
  const webhook = { url: `http://127.0.0.1:${(server.address() as any).port}${path}`, secrets: [`whsec_${btoa('s')}`] };
  const signal = AbortSignal.timeout(15_000);
  await send(webhook, { id: '1', body: '{}', now: Date.now(), signal }).finally(() =>
    equal(signal.aborted, false, 'it waited for the body'),
  );
}

for (const body of Object.keys(BODIES)) {
  test(`the status alone counts when the body is ${body}, and the connection is let go`, async () => {
    await post(`/200/${body}`);
    await rejects(post(`/503/${body}`), /answered 503/);
    await until(() => open.size === 0, 'the connections to close');
  });
}

test('a connection whose answer has ended is used again', async () => {
  ports.length = 0;
  await until(async () => {
    await post('/200/whole');
    deepEqual(ports.at(-1), ports.at(-2));
    return true;
  }, 'two posts on one connection');
});

test.run();
