import { type Invariant, Violation } from './invariant.ts';

/** A delivery's events take effect in each service in the stream's order. A broker that loses events has a new order. */
export const inOrder: Invariant = {
  atEnd({ world, effects, hasGate }) {
    if (world.losses > 0) return;
    const places = new Map(world.record.events.map(({ id }, place) => [id, place]));
    const latest = new Map<string, number>();
    for (const { service, event } of effects) {
      // Another writer's events do not wait behind one that is held for a gate.
      const [place = 0, story] = [places.get(event.id), `${service} ${event.subject} ${hasGate ? event.source : ''}`];
      if (place < (latest.get(story) ?? 0)) {
        throw new Violation(`has a ${event.type} that was overtaken in ${service}`, event.subject);
      }
      latest.set(story, place);
    }
  },
};
