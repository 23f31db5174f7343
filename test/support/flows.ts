// Plays the outside world for services of any flow: publishes, reads streams back, and asks services things.
import { randomUUID } from 'node:crypto';
import type { testSystem } from './system.ts';
import { until } from './wait.ts';

export async function outsider(system: Awaited<ReturnType<typeof testSystem>>) {
  const connection = await system.nats();
  const manager = await connection.jetstreamManager();
  const streamOf = (subject: string) => subject.split('.')[0]!.toUpperCase();
  const publishBare = (subject: string, body) => connection.jetstream().publish(subject, JSON.stringify(body));
  const call = async (service: string, name: string, input = {}): Promise<any> =>
    (await connection.request(`rpc.${service}.${name}`, JSON.stringify(input), { timeout: 15_000 })).json();
  const letters = (service: string) => call(service, 'runtime.listLetters', { limit: 100 });

  /** All that the stream holds on a subject, in order. */
  async function stored(subject: string): Promise<any[]> {
    const events = [];
    for (let seq = 1; ; ) {
      const message = await manager.streams
        .getMessage(streamOf(subject), { seq, next_by_subj: subject } as any)
        .catch((error) => (error.api_error?.code === 404 ? undefined : Promise.reject(error)));
      if (!message) return events;
      events.push(message.json());
      seq = message.seq + 1;
    }
  }

  return {
    connection,
    publishBare,
    call,
    letters,
    stored,
    /** Returns the event's id. */
    async publish(type: string, data, attributes = {}): Promise<string> {
      const event = { specversion: '1.0', id: randomUUID(), source: '/test', type, data, ...attributes };
      await publishBare(type, event);
      return event.id;
    },
    appears: (subject: string, fits = (_event): boolean => true) =>
      until(async () => (await stored(subject)).find(fits), `an event on ${subject}`),
    letterFor: (service: string, eventId: string) =>
      until(async () => (await letters(service)).find((letter) => letter.eventId === eventId), 'a dead letter'),
    async consumersOf(service: string): Promise<string[]> {
      const streams = await manager.streams.names().next();
      const consumers = await Promise.all(streams.map((stream) => manager.consumers.list(stream).next()));
      return consumers.flatMap((list) => list.map(({ name }) => name)).filter((name) => name.startsWith(`${service}_`));
    },
  };
}

export const isReady = (started: { printed: { stderr: string } }) =>
  until(() => started.printed.stderr.includes('"msg":"ready"') || Promise.reject(started.printed.stderr), 'a start');

export const hasGreeted = (up: { printed: { stdout: string; stderr: string } }) =>
  until(() => up.printed.stdout.includes('is ready') || Promise.reject(up.printed.stderr), 'quadrille up', 60_000);
