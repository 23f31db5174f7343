// All that a service needs. The built-in services use nothing else from the runtime.
export { z } from 'zod';
export { type DataOf, defineEvent, type EventType } from '../../streams/event.ts';
export { type Caller, maySee } from './api/caller.ts';
export type {
  AsyncContext,
  Context,
  Db,
  EmitOptions,
  Emitter,
  EventMetadata,
  Join,
  Reader,
  Timer,
} from './api/context.ts';
export { failedAttempt, inGroup, Rejection, RetryLater, Unavailable } from './api/errors.ts';
export {
  command,
  defineJoin,
  defineTimer,
  on,
  onAsync,
  onDeadline,
  onSchedule,
  onStart,
  onTimer,
  query,
} from './api/handlers.ts';
export { defineService, type Health, type Service } from './api/service.ts';
