import { signal } from '@preact/signals';

const KEY_ITEM = 'quadrille.key';
/** Longer than the gateway's own timeouts, so that its error arrives first. */
const REQUEST_TIMEOUT_MS = 30_000;
const NO_ANSWER = 'the gateway did not answer, so this may or may not have taken effect';

/** The operator's API key, kept in this tab's session storage. */
export const key = signal(sessionStorage.getItem(KEY_ITEM));
/** The gateway's 401 or 403. While it is set, the console asks for a key. */
export const refusal = signal<ApiError | null>(null);

export function setKey(value: string | null): void {
  if (value) sessionStorage.setItem(KEY_ITEM, value);
  else sessionStorage.removeItem(KEY_ITEM);
  key.value = value;
  refusal.value = null;
}

export class ApiError extends Error {
  /** 0 if the gateway gave no answer. */
  readonly status: number;
  /** The request's field that is at fault. */
  readonly field: string | undefined;

  constructor(status: number, message: string, field?: string) {
    super(message);
    this.status = status;
    this.field = field;
  }
}

/** Whether the error leaves open what has come of this request, or of an earlier copy of it. */
export const isUndecided = ({ status }: ApiError): boolean => status >= 500 || [0, 401, 403, 408, 429].includes(status);

/** An answer gathered from several services names those whose part is missing. */
export interface Gathered {
  unavailable?: string[] | undefined;
}

export interface Page<Item> extends Gathered {
  items: Item[];
  next: string | null;
}

export type Query = Record<string, string | number | null | undefined>;

/** The query string of those values that are set. */
export function queryString(query: Query): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return given.length > 0 ? `?${new URLSearchParams(given)}` : '';
}

/** A template tag for API paths, in which each value stays one segment. */
export const path = (parts: TemplateStringsArray, ...values: string[]): string =>
  String.raw(parts, ...values.map(encodeURIComponent));

/** Calls `/api/${to}` with the operator's key. Resolves to the JSON answer, or rejects with an `ApiError`. */
export async function send<Answer>(method: string, to: string, body?: unknown, headers = {}): Promise<Answer> {
  const sentKey = key.peek();
  // A relative address, so that a proxy may serve the gateway under a prefix.
  const response = await fetch(`api/${to}`, {
    method,
    headers: {
      ...headers,
      ...(sentKey && { authorization: `Bearer ${sentKey}` }),
      ...(body !== undefined && { 'content-type': 'application/json' }),
    },
    body: JSON.stringify(body),
    cache: 'no-store',
    signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
  }).catch(() => {
    throw new ApiError(0, method === 'GET' ? 'the gateway does not answer' : NO_ANSWER);
  });
  if (response.ok) return response.status === 204 ? (undefined as Answer) : response.json();

  const problem: { detail?: string; field?: string } = await response.json().catch(() => ({}));
  const error = new ApiError(response.status, problem.detail ?? `the answer was ${response.status}`, problem.field);
  if ((error.status === 401 || error.status === 403) && sentKey === key.peek()) refusal.value = error;
  throw error;
}

export const get = <Answer>(from: string, query: Query = {}) => send<Answer>('GET', from + queryString(query));
