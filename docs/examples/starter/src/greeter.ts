import { defineService, on } from 'quadrille';
import { Greeted, SignedUp } from './events.ts';

export const greeter = defineService({
  name: 'greeter',
  handlers: [
    on(SignedUp, { emits: [Greeted] }, ({ memberId, name }, { emit }) => {
      emit(Greeted, { memberId, greeting: `Hello, ${name}!` });
    }),
  ],
});
