// Random orders, under crashes, a faulty broker and a faulty provider. `SEEDS=1000 npm test` runs more of them.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Rejection, Unavailable } from 'quadrille';
import type { Simulation } from 'quadrille/testing';
import { OrderApproved, OrderPlaced, Shipped, StockReserved } from '../src/events.ts';
import { cancelOrder, orders, placeOrder } from '../src/orders.ts';
import { stock } from '../src/stock.ts';
import { sometimes } from './fake-provider.ts';
import { MINUTE, OPERATOR, simulatedShop } from './simulated-shop.ts';

const SEEDS = Number(process.env.SEEDS ?? 30);

/** With faults a call may get no answer, and a cancellation may come too late. */
function tolerate(error: unknown): undefined {
  if (!(error instanceof Unavailable || error instanceof Rejection)) throw error;
}

async function actAsCustomers(system: Simulation) {
  const pick = <const T>(...choices: T[]) => choices[Math.floor(system.random() * choices.length)] as T;
  for (let i = 0; i < 6; i++) {
    const order = {
      item: pick('mug', 'lamp'),
      quantity: pick(1, 2, 3, 5, 6),
      country: pick('FR', 'US', 'AQ'),
      card: pick('good', 'good', 'good', 'declined'),
    };
    const placed = await system.call(orders, placeOrder, order).catch(tolerate);
    await system.advance(pick(0, 100, 3000, 20_000));
    if (placed && system.random() < 0.3) await system.call(orders, cancelOrder, placed, OPERATOR).catch(tolerate);
  }
}

const shelvesOf = (system: Simulation) =>
  system.db(stock).all<{ item: string; available: number }>('SELECT * FROM shelves');

async function run(seed: number) {
  const { system, provider } = await simulatedShop({ seed, faults: true });
  const shelves = shelvesOf(system);
  provider.trouble = sometimes(system.random(), () => system.random());
  await actAsCustomers(system);
  await system.advance(12 * MINUTE);
  // The provider recovers, and there is time for the deadlines and for the postponed refunds.
  provider.trouble = () => undefined;
  for (let round = 0; round < 2; round++) {
    await system.advance(10 * MINUTE);
    await system.settle();
  }

  const approved = system.emitted(OrderApproved);
  const reserved = system.emitted(StockReserved);
  const shipped = system.emitted(Shipped);
  for (const { orderId } of system.emitted(OrderPlaced)) {
    const check = (holds: boolean, rule: string) =>
      holds || assert.fail(`Seed ${seed}: ${rule}\n${system.trace(orderId)}`);
    const isAmong = (events: { orderId: string }[]) => events.some((event) => event.orderId === orderId);
    const row = system.db(orders).get<{ status: string }>('SELECT status FROM orders WHERE id = ?', orderId);
    const [charge, second] = provider.charges.filter((charge) => charge.orderId === orderId);
    check(!second, 'nobody is charged twice');
    check(row?.status === (isAmong(shipped) ? 'shipped' : 'cancelled'), 'every order is shipped or cancelled');
    check(!isAmong(reserved) || isAmong(approved), 'nothing is reserved without approval');
    if (isAmong(shipped)) check(charge?.refunds === 0, 'a shipped order is paid for');
    else check(!charge || charge.refunds === 1, 'a cancelled order is refunded once');
  }
  const left = shelves.map(({ item, available }) => ({
    item,
    available: shipped.reduce((left, order) => left - (order.item === item ? order.quantity : 0), available),
  }));
  assert.deepEqual(shelvesOf(system), left, `Seed ${seed}: only shipped goods leave the shelves`);
  assert.deepEqual(system.deadLetters, [], `Seed ${seed}: there are no dead letters`);
}

test(`no money and no stock is lost in ${SEEDS} runs with faults`, async () => {
  assert.ok(SEEDS >= 1, 'SEEDS must be a number, like 1000');
  for (let seed = 1; seed <= SEEDS; seed++) await run(seed);
});
