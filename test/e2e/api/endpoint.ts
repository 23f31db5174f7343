import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { test } from 'uvu';
import { certificates } from '../deploy/identities.ts';

const { ca, server: identity } = certificates();

/** The file of the authority that has signed the receivers' certificate. */
export const CA = ca;

/** A receiver of the test's own, on loopback. `answer` may be changed while it runs. */
export async function endpoint(answer = (response, _count) => response.end()) {
  const mock = { answer, url: '', posts: [] as any[] };
  const tls = { cert: readFileSync(identity.cert), key: readFileSync(identity.key) };
  const server = createServer(tls, async (request, response) => {
    const body = Buffer.concat(await request.toArray()).toString();
    mock.posts.push({ body, headers: request.headers });
    mock.answer(response, mock.posts.length);
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  test.after(() => server.closeAllConnections());
  mock.url = `https://127.0.0.1:${(server.address() as any).port}/hook`;
  return mock;
}
