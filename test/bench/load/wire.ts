// Just enough of the NATS protocol to listen and publish at a fraction of a full client's cost.
import { openSocket } from './connection.ts';

/** `content` is the headers, if any, followed by the payload. */
export type Listener = (content: string, reply: string) => void;

export async function openWire(port: number, listeners: Record<string, Listener>, fail: (error: Error) => void) {
  const bySid = Object.values(listeners);
  let [unread, unsent] = ['', ''];
  let onPong = () => {};

  const flush = () => {
    if (unsent) socket.write(unsent, 'latin1');
    unsent = '';
  };
  const socket = await openSocket(port, (text) => {
    unread += text;
    let at = 0;
    for (let end = unread.indexOf('\r\n'); end >= 0; end = unread.indexOf('\r\n', at)) {
      const words = unread.slice(at, end).split(' ');
      const [verb] = words;
      let next = end + 2;
      if (verb === 'MSG' || verb === 'HMSG') {
        next += Number(words.at(-1)) + 2;
        if (next > unread.length) break;
        bySid[Number(words[2])]?.(unread.slice(end + 2, next - 2), words[3] ?? '');
      } else if (verb === 'PING') unsent += 'PONG\r\n';
      else if (verb === 'PONG') onPong();
      else if (verb === '-ERR') fail(new Error(`the broker said ${words.join(' ')}`));
      at = next;
    }
    unread = unread.slice(at);
    flush();
  });
  socket.on('error', fail).on('end', () => fail(new Error('the broker closed the connection')));

  const subscriptions = Object.keys(listeners).map((subject, sid) => `SUB ${subject} ${sid}\r\n`);
  socket.write(`CONNECT {"verbose":false,"headers":true}\r\n${subscriptions.join('')}PING\r\n`);
  await new Promise<void>((resolve) => {
    onPong = resolve;
  });
  return {
    /** Queues protocol text. What a listener queues goes out when its chunk has been read. */
    queue(text: string) {
      unsent += text;
    },
    flush,
    close: () => socket.destroy(),
  };
}
