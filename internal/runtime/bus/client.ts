import { createRequire } from 'node:module';

// Required, not imported: importing CommonJS makes Node start a WebAssembly parser, at a cost in memory and time.
const require = createRequire(import.meta.url);

export const nats: typeof import('@nats-io/transport-node') = require('@nats-io/transport-node');
export const jetstream: typeof import('@nats-io/jetstream') = require('@nats-io/jetstream');
