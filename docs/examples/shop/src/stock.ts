import { defineService, on, query, z } from 'quadrille';
import { OrderCancelled, OrderPlaced, OutOfStock, StockReserved } from './events.ts';

export const listStock = query('list', z.object({}), (_, db) =>
  db.all<{ item: string; available: number }>('SELECT item, available FROM shelves ORDER BY item'),
);

export const stock = defineService({
  name: 'stock',
  migrations: [
    `CREATE TABLE shelves (item TEXT PRIMARY KEY, available INTEGER NOT NULL);
     CREATE TABLE reservations (order_id TEXT PRIMARY KEY, quantity INTEGER NOT NULL);
     INSERT INTO shelves VALUES ('mug', 100), ('lamp', 8)`,
  ],
  handlers: [
    listStock,

    on(OrderPlaced, { emits: [StockReserved, OutOfStock], undoneBy: [OrderCancelled] }, (order, { db, emit }) => {
      const { orderId, item, quantity } = order;
      if (db.get('SELECT 1 FROM reservations WHERE order_id = ?', orderId)) return;
      if (!db.get('SELECT 1 FROM shelves WHERE item = ? AND available >= ?', item, quantity)) {
        return emit(OutOfStock, { ...order, reason: 'it is out of stock' });
      }
      db.run('UPDATE shelves SET available = available - ? WHERE item = ?', quantity, item);
      db.run('INSERT INTO reservations VALUES (?, ?)', orderId, quantity);
      emit(StockReserved, order);
    }),

    on(OrderCancelled, {}, ({ orderId, item }, { db }) => {
      const reserved = db.get<{ quantity: number }>('SELECT quantity FROM reservations WHERE order_id = ?', orderId);
      db.run('UPDATE shelves SET available = available + ? WHERE item = ?', reserved?.quantity ?? 0, item);
      // The cancellation may come first. This empty reservation then stops the order from making one.
      db.run('INSERT OR REPLACE INTO reservations VALUES (?, 0)', orderId);
    }),
  ],
});
