import { z } from 'zod';
import { field, flag, isBlank, looseKeys, number, quoted, readText, refuse } from '../../../streams/coercion.ts';
import { ownerId } from '../../../streams/delivery/request.ts';
import {
  type Caller,
  CHANGE_TIMEOUT,
  type HeaderReader,
  notFound,
  optional,
  requiredOwner,
  route,
  scopeOf,
} from '../../platform/index.ts';
import { Rejection } from '../../runtime/index.ts';
import { DEFAULT_OVERLAP_HOURS, hashOfSecret, MAX_OVERLAP_HOURS, shownWebhook } from '../services/notifier/calls.ts';
import { OFFERED, OFFERED_TYPES } from '../services/notifier/events.ts';
import type { ApiContext } from './context.ts';
import { notifier } from './services.ts';

const withSecret = shownWebhook.extend({ secret: z.string() });

const url = field({ type: 'string', format: 'uri', maxLength: 2000 }, (value) => {
  const written = readText(value, 2000);
  const parsed = URL.canParse(written) ? new URL(written) : undefined;
  if (!parsed || !/^https?:$/.test(parsed.protocol)) refuse('must be an address that starts with https:// or http://');
  if (parsed.username || parsed.password) refuse('must not hold a user name or password; verify the signature instead');
  return parsed.href;
});

/** In a body, null means the same as a field that is left out. */
const ifGiven = <T>(schema: z.ZodType<T>) =>
  z.preprocess((value) => (isBlank(value) ? undefined : value), schema.optional()).optional();

const CHOICES = OFFERED_TYPES.join(', ');

const events = field({ type: 'array', minItems: 1, items: { type: 'string', enum: OFFERED_TYPES } }, (value) => {
  if (!Array.isArray(value) || value.length === 0) refuse(`must be a list of at least one of ${CHOICES}`);
  const types = value.map((given) => {
    const type = typeof given === 'string' ? given.trim().toLowerCase() : '';
    return OFFERED_TYPES.includes(type) ? type : refuse(`${quoted(given)} is not one of ${CHOICES}`);
  });
  return [...new Set(types)];
});

const REPEATABLE = { 'Idempotency-Key': 'A repeat with the same key gets the first answer, and changes nothing' };
const KEY_REUSED = { 422: 'The Idempotency-Key was used for a different request' };

const once = (caller: Caller, header: HeaderReader) => ({
  caller,
  idempotencyKey: header('Idempotency-Key'),
  timeout: CHANGE_TIMEOUT,
});

/** Makes a call about one webhook. Another owner's is not found, like one that does not exist. */
async function about<Result>(
  { id, caller }: { id: string; caller: Caller },
  call: (input: { id: string; ownerId: string | undefined }) => Promise<Result>,
) {
  const scope = scopeOf(caller);
  const result = scope && (await call({ id, ...scope }));
  if (!result) throw notFound('webhook');
  return result;
}

export const webhookRoutes = ({ directory }: ApiContext) => [
  route({
    method: 'POST',
    path: '/api/webhooks',
    summary: "Register a webhook for an owner's outcomes. Its secret is shown only here",
    audience: 'owner',
    headers: REPEATABLE,
    body: looseKeys({ url, events: ifGiven(events), ownerId: ownerId.optional() }),
    status: 201,
    statuses: { 409: 'The owner has too many webhooks', ...KEY_REUSED },
    answer: withSecret,
    handle({ body, caller, header }) {
      const input = { ...body, ownerId: requiredOwner(caller, body.ownerId) };
      return directory.call(notifier, notifier.calls.add, input, once(caller, header));
    },
  }),
  route({
    method: 'GET',
    path: '/api/webhooks',
    summary: 'List webhooks',
    audience: 'owner',
    query: looseKeys({ ownerId: optional(ownerId) }),
    answer: z.object({ items: z.array(shownWebhook) }),
    async handle({ query, caller }) {
      const scope = scopeOf(caller, query.ownerId);
      return { items: scope ? await directory.call(notifier, notifier.calls.list, scope) : [] };
    },
  }),
  route({
    method: 'GET',
    path: '/api/webhooks/{id}',
    summary: 'Get a webhook, with why it is failing or disabled',
    audience: 'owner',
    answer: shownWebhook,
    handle: (exchange) => about(exchange, (input) => directory.call(notifier, notifier.calls.get, input)),
  }),
  route({
    method: 'PATCH',
    path: '/api/webhooks/{id}',
    summary: "Change a webhook's URL or events, or disable or enable it",
    audience: 'owner',
    body: looseKeys({ url: ifGiven(url), events: ifGiven(events), enabled: ifGiven(flag) }).optional(),
    answer: shownWebhook,
    handle: ({ body, ...exchange }) =>
      about(exchange, (input) =>
        directory.call(notifier, notifier.calls.change, { ...body, ...input }, CHANGE_TIMEOUT),
      ),
  }),
  route({
    method: 'POST',
    path: '/api/webhooks/{id}/secret/rotate',
    summary: `Give a webhook a new secret. The old one signs as well for overlapHours, or ${DEFAULT_OVERLAP_HOURS} hours`,
    audience: 'owner',
    headers: REPEATABLE,
    body: looseKeys({ overlapHours: ifGiven(number(0, MAX_OVERLAP_HOURS)) }).optional(),
    answer: withSecret,
    statuses: {
      409: "It has too many secrets that are still valid, or a later rotation has ended this Idempotency-Key's secret",
      ...KEY_REUSED,
    },
    handle: ({ id, body, caller, header }) =>
      about({ id, caller }, async (input) => {
        const options = once(caller, header);
        const rotated = await directory.call(notifier, notifier.calls.rotate, { ...body, ...input }, options);
        if (!rotated || options.idempotencyKey === undefined) return rotated;
        const secretHash = hashOfSecret(rotated.secret);
        if (!(await directory.call(notifier, notifier.calls.hasEnded, { ...input, secretHash }))) return rotated;
        const message = 'a later rotation has ended the secret that this Idempotency-Key gave; rotate with a new key';
        throw new Rejection(message, { code: 'conflict' });
      }),
  }),
  route({
    method: 'DELETE',
    path: '/api/webhooks/{id}',
    summary: 'Remove a webhook',
    audience: 'owner',
    status: 204,
    async handle(exchange) {
      await about(exchange, (input) => directory.call(notifier, notifier.calls.remove, input, CHANGE_TIMEOUT));
      return null;
    },
  }),
];

const SIGNED = {
  headers: {
    'webhook-id': 'The same in every attempt to post this message',
    'webhook-timestamp': 'The time of this attempt, in seconds since 1970',
    'webhook-signature': 'A Standard Webhooks signature for each valid secret, with spaces between them',
  },
  responses: {
    '2XX': 'The message is accepted',
    410: 'The webhook is disabled',
    default: 'The attempt has failed, and the message is retried',
  },
};

/** What the notifier posts, for the OpenAPI document. */
export const webhookRequests = Object.fromEntries(
  OFFERED.map(({ type, summary, data }) => [
    type,
    { ...SIGNED, summary, body: z.object({ type: z.literal(type), timestamp: z.iso.datetime(), data }) },
  ]),
);
