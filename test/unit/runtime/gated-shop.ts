// A flow whose orders can have gates.
import { command, defineEvent, defineService, on, onAsync, z } from '../../../internal/runtime/index.ts';

const order = z.object({ orderId: z.string() });
const event = (type, data = order, more = {}) => defineEvent({ type, summary: '', key: 'orderId', data, ...more });

export const Approved = event('order.approved');
export const Vetoed = event('order.vetoed', order.extend({ why: z.string() }));
export const Placed = event('order.placed', order, { gate: { approved: Approved, vetoed: Vetoed } });
export const Cancelled = event('order.cancelled');
export const Reserved = event('order.reserved');
export const Released = event('order.released');
export const Refused = event('order.refused', Vetoed.data);
export const Charged = event('order.charged');

export const place = command('place', order, { emits: [Placed] }, (data, { emit }) =>
  emit(Placed, data, { identity: data.orderId }),
);
export const cancel = command('cancel', order, { emits: [Cancelled] }, (data, { emit }) =>
  emit(Cancelled, data, { identity: data.orderId }),
);
export const orders = defineService({ name: 'orders', handlers: [place, cancel] });

export const stockWith = (before = () => {}) =>
  defineService({
    name: 'stock',
    handlers: [
      on(
        Placed,
        { emits: [Reserved, Refused], onVeto: (_, { emit }, veto) => emit(Refused, veto) },
        (data, { emit }) => {
          before();
          emit(Reserved, data);
        },
      ),
      on(Cancelled, { emits: [Released] }, (data, { emit }) => emit(Released, data)),
    ],
  });
export const stock = stockWith();

export const payments = defineService({
  name: 'payments',
  handlers: [onAsync(Placed, { emits: [Charged] }, async (data, { emit }) => emit(Charged, data))],
});

const emits = [Approved, Vetoed];

/** Vetoes the orders whose ids hold its name. */
export const gate = (name, kind = on) =>
  defineService({
    name,
    gates: [Placed],
    handlers: [kind(Placed, { emits }, (data, { emit }) => answer(name, data, emit))],
  });

const answer = (name, data, emit) =>
  data.orderId.includes(name) ? emit(Vetoed, { ...data, why: name }) : emit(Approved, data);

export const decide = command('decide', order, { emits }, (data, { emit }) => answer('review', data, emit));

/** Answers only when it is called. */
export const review = defineService({ name: 'review', gates: [Placed], handlers: [on(Placed, {}, () => {}), decide] });
