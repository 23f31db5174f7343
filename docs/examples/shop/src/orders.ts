// Only this service decides whether an order goes ahead, so a payment and a cancellation cannot both win.
import {
  type Context,
  command,
  defineService,
  defineTimer,
  maySee,
  on,
  onTimer,
  query,
  type Reader,
  Rejection,
  z,
} from 'quadrille';
import {
  type Order,
  OrderCancelled,
  OrderConfirmed,
  OrderPlaced,
  OrderVetoed,
  OutOfStock,
  order,
  Paid,
  PaymentFailed,
  Refunded,
  Shipped,
  Undeliverable,
} from './events.ts';

const PRICES = { mug: 1200, lamp: 9500 };
const PAY_WITHIN = 15 * 60_000;
const PaymentDeadline = defineTimer('payment-deadline');

interface Row {
  owner: string;
  data: string;
  status: 'placed' | 'confirmed' | 'shipped' | 'cancelled';
  reason: string | null;
  refunded: 0 | 1;
}

const rowOf = (db: Reader, orderId: string) => db.get<Row>('SELECT * FROM orders WHERE id = ?', orderId);

/** Cancels the order if it still has that status, and says whether it did. */
function cancelIf(
  status: Row['status'],
  orderId: string,
  reason: string,
  { db, emit, cancel }: Context<typeof OrderCancelled, never>,
) {
  const row = rowOf(db, orderId);
  if (row?.status !== status) return false;
  db.run("UPDATE orders SET status = 'cancelled', reason = ? WHERE id = ?", reason, orderId);
  cancel(PaymentDeadline, orderId);
  emit(OrderCancelled, { ...order.parse(JSON.parse(row.data)), reason });
  return true;
}

export const placeOrder = command(
  'place',
  order.omit({ orderId: true, cents: true }),
  { emits: [OrderPlaced], sets: [PaymentDeadline], awaits: [Paid] },
  (input, { db, emit, newId, now, setTimer, caller }) => {
    const placed: Order = { ...input, orderId: newId(), cents: PRICES[input.item] * input.quantity };
    const owner = caller.kind === 'owner' ? caller.ownerId : '';
    db.run('INSERT INTO orders (id, owner, data) VALUES (?, ?, ?)', placed.orderId, owner, JSON.stringify(placed));
    emit(OrderPlaced, placed);
    setTimer(PaymentDeadline, placed.orderId, now + PAY_WITHIN);
    return { orderId: placed.orderId, cents: placed.cents };
  },
);

const byId = z.object({ orderId: z.string() });

export const findOrder = query('find', byId, ({ orderId }, db, { caller }) => {
  const row = rowOf(db, orderId);
  if (!row || !maySee(caller, row.owner)) return undefined;
  return { orderId, status: row.status, reason: row.reason, refunded: row.refunded === 1 };
});

export const cancelOrder = command('cancel', byId, { emits: [OrderCancelled] }, ({ orderId }, context) => {
  const row = rowOf(context.db, orderId);
  if (!row || !maySee(context.caller, row.owner)) throw new Rejection('there is no such order', { code: 'not_found' });
  if (row.status !== 'cancelled' && !cancelIf('placed', orderId, 'the customer cancelled it', context)) {
    throw new Rejection(`the order is already ${row.status}`, { code: 'conflict' });
  }
  return { orderId, status: 'cancelled' };
});

export const orders = defineService({
  name: 'orders',
  migrations: [
    `CREATE TABLE orders (
      id TEXT PRIMARY KEY, owner TEXT NOT NULL, data TEXT NOT NULL,
      status TEXT NOT NULL DEFAULT 'placed', reason TEXT, refunded INTEGER NOT NULL DEFAULT 0)`,
  ],
  handlers: [
    placeOrder,
    findOrder,
    cancelOrder,

    on(Paid, { emits: [OrderConfirmed] }, (paid, { db, emit, cancel }) => {
      // A payment for a cancelled order changes nothing here: the cancellation has already asked for the refund.
      if (rowOf(db, paid.orderId)?.status !== 'placed') return;
      db.run("UPDATE orders SET status = 'confirmed' WHERE id = ?", paid.orderId);
      cancel(PaymentDeadline, paid.orderId);
      emit(OrderConfirmed, paid);
    }),
    on(Shipped, {}, ({ orderId }, { db }) => db.run("UPDATE orders SET status = 'shipped' WHERE id = ?", orderId)),
    on(Refunded, {}, ({ orderId }, { db }) => db.run('UPDATE orders SET refunded = 1 WHERE id = ?', orderId)),

    ...[OrderVetoed, OutOfStock, PaymentFailed].map((failure) =>
      on(failure, { emits: [OrderCancelled] }, ({ orderId, reason }, context) =>
        cancelIf('placed', orderId, reason, context),
      ),
    ),
    on(Undeliverable, { emits: [OrderCancelled] }, ({ orderId, reason }, context) =>
      cancelIf('confirmed', orderId, reason, context),
    ),
    onTimer(PaymentDeadline, { emits: [OrderCancelled] }, (orderId, context) =>
      cancelIf('placed', orderId, 'it was not paid in time', context),
    ),
  ],
});
