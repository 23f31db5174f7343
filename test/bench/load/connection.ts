import { once } from 'node:events';
import { connect, type Socket } from 'node:net';

const CONTENT_LENGTH = /content-length: *(\d+)/i;
const ACCEPTED = /^HTTP\/1.1 20[02]/;

// Every socket reads into this one buffer, which skips Node's stream machinery.
const shared = Buffer.allocUnsafe(256 * 1024);

export async function openSocket(port: number, onText: (text: string) => void): Promise<Socket> {
  const callback = (length: number) => {
    onText(shared.toString('latin1', 0, length));
    return true;
  };
  const socket = connect({ host: '127.0.0.1', port, noDelay: true, onread: { buffer: shared, callback } });
  await once(socket, 'connect');
  return socket;
}

export const httpPost = (path: string, body: string) =>
  Buffer.from(
    `POST ${path} HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-type: application/json\r\n` +
      `content-length: ${Buffer.byteLength(body)}\r\n\r\n${body}`,
  );

export interface Connection {
  post(request: Buffer, onAccepted: (response: string) => void): void;
  close(): void;
}

/** A keep-alive HTTP connection with one request in flight. Any answer but 202, or a command's 200, is a failure. */
export async function openConnection(port: number, fail: (error: Error) => void): Promise<Connection> {
  let received = '';
  let waiting: ((response: string) => void) | undefined;
  const socket = await openSocket(port, (text) => {
    received += text;
    const bodyAt = received.indexOf('\r\n\r\n') + 4;
    if (bodyAt < 4) return;
    const length = Number(CONTENT_LENGTH.exec(received)?.[1]);
    if (received.length < bodyAt + length) return;
    if (Number.isNaN(length) || !ACCEPTED.test(received)) {
      return fail(new Error(`expected a 200 or a 202 with a length, but got:\n${received}`));
    }
    const [response, onAccepted] = [received, waiting];
    received = '';
    waiting = undefined;
    onAccepted?.(response);
  });
  socket.on('error', fail).on('end', () => fail(new Error('the server closed a connection')));
  return {
    post(request, onAccepted) {
      waiting = onAccepted;
      socket.write(request);
    },
    close: () => socket.destroy(),
  };
}
