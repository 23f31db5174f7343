// Open event streams: what they cost to open, what they cost everyone else, and how soon they tell.
import { openSocket } from '../load/connection.ts';
import { figure } from '../report.ts';
import { bookAhead, bookByHttp } from './booking.ts';
import { Arrivals, pace, type Scenario, scaled } from './pace.ts';
import { BOOK, type Rig } from './rig.ts';

const EVENT = /^event: delivery\.(\S+)\ndata: .*?"subject":"([^"]+)"/gm;

async function withStreams(rig: Rig, count: number) {
  const [ids, heard] = [await bookAhead(rig, count), new Arrivals()];
  async function open(id: string) {
    let received = '';
    const socket = await openSocket(rig.port, (text) => {
      received += text;
      for (const [, type, subject] of received.matchAll(EVENT)) heard.note(`${type} ${subject}`);
    });
    rig.sandbox.beforeClose(() => socket.destroy());
    socket.on('error', rig.sandbox.fail);
    socket.write(`GET /api/deliveries/${id}/events HTTP/1.1\r\nhost: 127.0.0.1\r\naccept: text/event-stream\r\n\r\n`);
    await heard.of(`scheduled ${id}`);
  }
  const load = { count: scaled(rig, 5000), width: 256 };
  const cancel = (id: string) => rig.http('DELETE', `${BOOK}/${id}`);
  const told = (id: string) => heard.of(`cancelled ${id}`);

  const { value: base } = await bookByHttp(rig, load);
  const opening = await pace(rig, ids, 8, open);
  const booking = await bookByHttp(rig, load);
  const telling = await pace(rig, ids.slice(0, 100), 1, cancel, told);
  if (count > 100) await pace(rig, ids.slice(100), 64, cancel, told);
  const size = `${figure(count)} open`;
  return {
    opening: { ...opening, base: null },
    booking: { ...booking, size, base },
    telling: { ...telling, size },
  };
}

export const streams: Scenario = async (rig) => {
  const [few, many] = [await withStreams(rig, 10), await withStreams(rig, 1000)];
  return [
    ['Open an event stream', few.opening, many.opening],
    ['Cancel, until its stream says so', few.telling, many.telling],
    ['Book while streams are open', few.booking, many.booking],
  ];
};
