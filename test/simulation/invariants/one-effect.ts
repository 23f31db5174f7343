import { DeliveryErased } from '../../../streams/delivery/index.ts';
import { isVetoed } from './gated.ts';
import { type Invariant, Violation } from './invariant.ts';

/** The services whose handlers a vetoed event never reaches. */
const WAITERS = ['package', 'drone'];

/** Each event takes effect exactly once in each service that hears it. One that comes after its delivery's erasure has none. */
export const oneEffect: Invariant = {
  atEnd(system) {
    const { world, effects, erased } = system;
    for (const { name, host } of world.processes.values()) {
      const heard = new Set(
        host?.sync.consumers.flatMap(({ definition }) => (definition.forAnswers ? [] : definition.subjects)),
      );
      for (const { id, type, subject } of world.record.events) {
        const times = effects.filter(({ service, event }) => service === name && event.id === id).length;
        const maySkip = erased.includes(subject) && type !== DeliveryErased.type;
        const wanted = WAITERS.includes(name) && isVetoed(system, { id, type }) ? 0 : 1;
        if (heard.has(type) && times !== wanted && !(maySkip && times === 0))
          throw new Violation(`has a ${type} that took effect ${times} times in ${name}`, subject);
      }
    }
  },
};
