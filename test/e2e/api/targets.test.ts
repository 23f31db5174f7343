// Addresses are only classified here. The one connection goes to this file's own server.
import { deepEqual, equal, rejects } from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { test } from 'uvu';
import { createSender } from '../../../internal/drones/services/notifier/sender.ts';
import { Targets } from '../../../internal/drones/services/notifier/targets.ts';

function permittedOf(hosts: string[], allowed: string[] = []) {
  return hosts.filter((host) => {
    try {
      new Targets(allowed).check(new URL(`https://${host}/`));
      return true;
    } catch (error) {
      equal((error as Error).name, 'Rejection');
      return false;
    }
  });
}

test('no private, local or special address is permitted, however it is written', () => {
  const v4 = [
    '127.9.9.9',
    '0.0.0.0',
    '10.1.2.3',
    '172.31.0.1',
    '192.168.0.1',
    '169.254.7.7',
    '100.64.0.1',
    '224.0.0.1',
  ];
  const disguised = ['0', '127.1', '0177.0.0.1', '0xa000001', '10.0.0.1.', '①⓪.0.0.1', 'app.localhost'];
  const v6 = ['::', '::1', 'fd00::1', 'fe80::1', 'fec0::1', 'ff02::1'];
  const v4InV6 = ['::ffff:10.0.0.1', '::10.0.0.1', '64:ff9b::a00:1', '64:ff9b:1::a00:1', '2002:a00:1::'];
  deepEqual(permittedOf([...v4, ...disguised, ...[...v6, ...v4InV6].map((address) => `[${address}]`)]), []);
});

test('public addresses and names are', () => {
  const hosts = ['172.32.0.1', '11.0.0.1', '[2a00::1]', 'hooks.example.com', 'localhost.example.com'];
  deepEqual(permittedOf(hosts), hosts);
});

test('the operator allows addresses, ranges and names, and nothing beside them', () => {
  const hosts = ['10.1.2.3', '10.2.0.1', '192.168.0.1', '192.168.0.2', '[fd00::1]', '[::1]', 'localhost', '127.0.0.1'];
  const allowed = ['10.1.0.0/16', '192.168.0.1', 'fd00::/8', 'LocalHost'];
  deepEqual(permittedOf(hosts, allowed), ['10.1.2.3', '192.168.0.1', '[fd00::1]', 'localhost']);
});

test('a name that passes as a name is refused once it resolves to a private address', async () => {
  let posts = 0;
  const server = createServer((_, response) => response.end(String(++posts)));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const webhook = { url: `http://localhost:${(server.address() as any).port}`, secrets: [`whsec_${btoa('secret')}`] };
  const notice = { id: '1', body: '{}', now: Date.now(), signal: AbortSignal.timeout(10_000) };
  // "localhost" is the one name that resolves on every machine, so the check that knows it by sight is taken out.
  const post = (allowed) => createSender(Object.assign(new Targets(allowed), { check() {} }))(webhook, notice);
  try {
    await rejects(post([]), { name: 'Rejection', message: /private or local/ });
    equal(posts, 0);
    await post(['127.0.0.0/8']);
    await post(['localhost']);
    equal(posts, 2);
  } finally {
    server.close().closeAllConnections();
  }
});

test.run();
