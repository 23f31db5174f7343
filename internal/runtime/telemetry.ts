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
  end(error?: unknown, attributes?: Record<string, string | number>): void;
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

/**
 * For an event with no span of its own. The cause's is passed on as it is, so that the next span has a parent that
 * exists. A new trace takes its random digits from the event's id.
 */
export const nextTraceparent = (parent: string | undefined, eventId: string): string =>
  parent ?? `00-${eventId.replaceAll('-', '')}-${eventId.slice(19, 23)}${eventId.slice(24)}-01`;
