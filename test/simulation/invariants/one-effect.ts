import { DeliveryErased } from '../../../streams/delivery/index.ts';
import { type Invariant, Violation } from './invariant.ts';

/** Each event takes effect exactly once in each service that hears it. One that comes after its delivery's erasure has none. */
export const oneEffect: Invariant = {
  atEnd({ world, effects, erased }) {
    for (const { name, host } of world.processes.values()) {
      const heard = new Set(host?.sync.consumers.flatMap(({ definition }) => definition.subjects));
      for (const { id, type, subject } of world.record.events) {
        const times = effects.filter(({ service, event }) => service === name && event.id === id).length;
        const maySkip = erased.includes(subject) && type !== DeliveryErased.type;
        if (heard.has(type) && times !== 1 && !(maySkip && times === 0))
          throw new Violation(`has a ${type} that took effect ${times} times in ${name}`, subject);
      }
    }
  },
};
