import { defineService, on, onAsync, onSchedule } from 'quadrille';
import {
  ChargeDue,
  type Order,
  OrderCancelled,
  order,
  Paid,
  PaymentFailed,
  RefundDue,
  Refunded,
  RefundPostponed,
  StockReserved,
} from './events.ts';
import type { Provider } from './provider.ts';

const PATIENCE = { timeout: 5000, retry: { attempts: 4, maxDelay: 10_000 } };

export function payments(provider: Provider) {
  // The key comes from the order, so every attempt, in either handler, means the same charge.
  const charge = ({ orderId, card, cents }: Order, signal: AbortSignal) =>
    provider.charge(`charge-${orderId}`, { orderId, card, cents }, signal);

  return defineService({
    name: 'payments',
    migrations: [
      `CREATE TABLE payments (order_id TEXT PRIMARY KEY, started INTEGER NOT NULL);
       CREATE TABLE postponed_refunds (order_id TEXT PRIMARY KEY, data TEXT NOT NULL)`,
    ],
    handlers: [
      // These two events come in either order. The first to arrive decides whether there is a charge to undo.
      on(StockReserved, { emits: [ChargeDue], undoneBy: [OrderCancelled] }, (order, { db, emit }) => {
        if (db.get('SELECT 1 FROM payments WHERE order_id = ?', order.orderId)) return;
        db.run('INSERT INTO payments VALUES (?, TRUE)', order.orderId);
        emit(ChargeDue, order);
      }),
      on(OrderCancelled, { emits: [RefundDue] }, (order, { db, emit }) => {
        db.run('INSERT OR IGNORE INTO payments VALUES (?, FALSE)', order.orderId);
        if (db.get('SELECT 1 FROM payments WHERE order_id = ? AND started', order.orderId)) emit(RefundDue, order);
      }),

      onAsync(
        ChargeDue,
        {
          ...PATIENCE,
          emits: [Paid, PaymentFailed],
          // The card may have been charged all the same. The order is now cancelled, which leads to the refund.
          onGiveUp: (order, { emit }) => emit(PaymentFailed, { ...order, reason: 'the provider did not answer' }),
        },
        async (order, { emit, signal }) => {
          const { status } = await charge(order, signal);
          if (status === 'paid') emit(Paid, order);
          else emit(PaymentFailed, { ...order, reason: 'the card was declined' });
        },
      ),

      onAsync(
        RefundDue,
        {
          ...PATIENCE,
          emits: [Refunded, RefundPostponed],
          onGiveUp(order, { db, emit }) {
            db.run('INSERT OR REPLACE INTO postponed_refunds VALUES (?, ?)', order.orderId, JSON.stringify(order));
            emit(RefundPostponed, order);
          },
        },
        async (order, { emit, signal }) => {
          // A charge that timed out may still be on its way. Repeating it settles it, so that it cannot follow the refund.
          const result = await charge(order, signal);
          if (result.status === 'declined') return;
          await provider.refund(`refund-${order.orderId}`, { chargeId: result.chargeId }, signal);
          emit(Refunded, order);
        },
      ),

      onSchedule('retry-refunds', { cron: '*/10 * * * *' }, { emits: [RefundDue] }, (_, { db, emit }) => {
        for (const { data } of db.all<{ data: string }>('SELECT data FROM postponed_refunds')) {
          emit(RefundDue, order.parse(JSON.parse(data)));
        }
        db.run('DELETE FROM postponed_refunds');
      }),
    ],
  });
}
