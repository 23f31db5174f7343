type LogMethod = (fields: object, message: string) => void;

/** The part of pino that the runtime uses. */
export interface Log {
  readonly level: string;
  debug: LogMethod;
  info: LogMethod;
  warn: LogMethod;
  error: LogMethod;
  child(fields: Record<string, unknown>): Log;
}

export interface Span {
  readonly traceparent: string;
  end(error?: unknown): void;
}

/** Absent unless tracing is configured, so that it costs nothing when off. */
export interface Tracer {
  start(span: {
    service: string;
    name: string;
    kind: 'server' | 'consumer';
    parent: string | undefined;
    attributes: Record<string, string | number>;
  }): Span;
}

const TRACEPARENT = /^00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}$/;

export const validTraceparent = (value: unknown): string | undefined =>
  typeof value === 'string' && TRACEPARENT.test(value) ? value : undefined;

/** Continues the cause's trace, or starts one, with no tracer: the event's own id supplies the random digits. */
export function nextTraceparent(parent: string | undefined, eventId: string): string {
  const span = eventId.slice(19, 23) + eventId.slice(24);
  if (parent) return parent.slice(0, 36) + span + parent.slice(52);
  return `00-${eventId.replaceAll('-', '')}-${span}-01`;
}
