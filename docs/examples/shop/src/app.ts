import { defineApp } from 'quadrille';
import { fraud } from './fraud.ts';
import { cancelOrder, findOrder, orders, placeOrder } from './orders.ts';
import { payments } from './payments.ts';
import { httpProvider } from './provider.ts';
import { shipping } from './shipping.ts';
import { listStock, stock } from './stock.ts';

export default defineApp({
  name: 'shop',
  settings: {
    providerUrl: { value: '<url>', read: String, fallback: 'http://127.0.0.1:8090', help: 'the payment provider' },
  },
  services: [
    orders,
    fraud,
    stock,
    { name: 'payments', load: ({ providerUrl }) => payments(httpProvider(providerUrl)) },
    shipping,
  ],
  routes: {
    'POST /orders': placeOrder,
    'GET /orders/{orderId}': findOrder,
    'POST /orders/{orderId}/cancel': cancelOrder,
    'GET /stock': listStock,
  },
});
