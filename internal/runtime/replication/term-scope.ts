// The broker and the clock as a service sees them during one term. Both stop for good when the term ends.
import type { Clock } from '../api/clock.ts';
import { Unavailable } from '../api/errors.ts';
import type { Bus, Incoming } from '../bus/bus.ts';
import type { Session } from '../bus/session.ts';
import type { ChangelogWriter } from './writer.ts';

/**
 * Holds back whatever changes the broker until the changelog has every commit that it could depend on. After a freeze
 * it asks the fence even if there is none, as the installation may have been restored meanwhile.
 */
export function fencedBus(bus: Bus, term: Session, writer: ChangelogWriter, wasFrozen: () => boolean): Bus {
  const reading =
    <Args extends unknown[], Result>(call: (...args: Args) => Promise<Result>) =>
    (...args: Args): Promise<Result> =>
      term.ended ? Promise.reject(new Unavailable(term.ended)) : call.apply(bus, args);
  const writing =
    <Args extends unknown[], Result>(call: (...args: Args) => Promise<Result>) =>
    async (...args: Args): Promise<Result> => {
      const { failures } = writer;
      if (!writer.isCurrent || wasFrozen()) await writer.confirm();
      // The caller decided on this before that trouble, in which the broker may have lost data.
      if (writer.failures !== failures) throw new Unavailable('the changelog was out of reach');
      return reading(call)(...args);
    };
  const subscribe = (subject: string, listener: (message: Incoming) => void) =>
    bus.subscribe(subject, (message) => {
      if (!term.ended) listener({ ...message, respond: (...answer) => term.ended ?? message.respond(...answer) });
    });

  return {
    get connected() {
      return bus.connected && !term.ended;
    },
    get server() {
      return bus.server;
    },
    onChange(listener) {
      term.onEnd(listener);
      return bus.onChange(listener);
    },
    stream: reading(bus.stream),
    holes: reading(bus.holes),
    read: reading(bus.read),
    readLast: reading(bus.readLast),
    readBytes: reading(bus.readBytes),
    consumer: reading(bus.consumer),
    createStream: writing(bus.createStream),
    updateStream: writing(bus.updateStream),
    publish: writing(bus.publish),
    publishAfter: writing(bus.publishAfter),
    append: writing(bus.append),
    ...(bus.pad && { pad: writing(bus.pad) }),
    purge: writing(bus.purge),
    createConsumer: writing(bus.createConsumer),
    deleteConsumer: writing(bus.deleteConsumer),
    request: writing(bus.request),
    pull: (consumer, listener) => bus.pull(consumer, listener),
    notify: (subject, body) => term.ended ?? bus.notify(subject, body),
    subscribe,
    // A frozen copy keeps its subscriptions, so in a queue group it would go on taking its share of the calls.
    serve: subscribe,
  };
}

/** Runs nothing more once `isOver`, so that no timer of an earlier term finds its store closed. */
export function clockUntil(clock: Clock, isOver: () => boolean): Clock {
  const unlessOver = (act: () => void) => () => isOver() || act();
  return {
    now: () => clock.now(),
    newId: () => clock.newId(),
    after: (milliseconds, act) => clock.after(milliseconds, unlessOver(act)),
    soon: (act) => clock.soon(unlessOver(act)),
    shortly: (act) => clock.shortly(unlessOver(act)),
  };
}
