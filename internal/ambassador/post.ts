import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { Unavailable } from '../runtime/index.ts';

export const MAX_ANSWER_BYTES = 1024 * 1024;

export interface Answer {
  status: number;
  retryAfter: string | undefined;
  /** Reading stops as soon as this is longer than `MAX_ANSWER_BYTES`. */
  body: Buffer;
}

export interface Posting {
  headers: Record<string, string>;
  body: string;
  /** For the whole exchange, from connecting to the last byte of the answer. */
  timeout: number;
  signal: AbortSignal;
}

/** One request, with no retry and no redirect. Throws `Unavailable` only if the target cannot have seen it. */
export async function post(target: URL, { headers, body, timeout, signal }: Posting): Promise<Answer> {
  const secure = target.protocol === 'https:';
  const request = (secure ? https : http).request(target, { method: 'POST', headers, signal });
  let connected = false;
  let late = false;
  request.once('socket', (socket) => {
    if (request.reusedSocket) connected = true;
    else socket.once(secure ? 'secureConnect' : 'connect', () => (connected = true));
  });
  const timer = setTimeout(() => {
    late = true;
    request.destroy();
  }, timeout);
  try {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request.on('response', resolve).on('error', reject).end(body);
      // After a 101 there is neither a response nor an error.
      request.on('close', () => reject(new Error('the connection was closed')));
    });
    const answer = await readBody(response);
    // An answer of no stated length ends with its connection, even if we are the ones who closed it.
    if (late) throw new Error('cut short');
    return { status: response.statusCode ?? 0, retryAfter: response.headers['retry-after'], body: answer };
  } catch (error) {
    const { message, code } = error as NodeJS.ErrnoException;
    const reason = late ? `nothing within ${timeout} ms` : message || code;
    if (!connected) throw new Unavailable(`cannot connect to ${target.host}: ${reason}`);
    throw new Error(`the target gave no complete answer: ${reason}`);
  } finally {
    clearTimeout(timer);
  }
}

async function readBody(response: IncomingMessage): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > MAX_ANSWER_BYTES) break;
  }
  return Buffer.concat(chunks);
}
