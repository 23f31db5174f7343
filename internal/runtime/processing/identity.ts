// Ids that follow from their cause, so that work which is done again after a restore has the ids that it had before.
import crypto from 'node:crypto';
import { idPrefix, timeOfId } from '../api/clock.ts';

const VERSION_7 = /^[0-9a-f]{8}-[0-9a-f]{4}-7/;
const VERSION_8 = /^[0-9a-f]{8}-[0-9a-f]{4}-8[0-9a-f-]{21}$/;
const STAMP_AND_SEQUENCE = /^(\d{13})\d{3}-\d+$/;

/** `hash` is several times as fast, but came only with Node 20.12. */
const sha256 = (text: string) =>
  crypto.hash?.('sha256', text) ?? crypto.createHash('sha256').update(text).digest('hex');

const hashOf = (cause: string, name: string) => sha256(`${stablePartOf(cause)}\n${name}`);

const tailOf = (hex: string) => `-8${hex.slice(3, 6)}-${hex.slice(6, 18)}`;

/** One millisecond after the time in the cause's identity, if it has one. So an effect sorts after its cause. */
function timeAfter(cause: string): number | undefined {
  const time = VERSION_7.test(cause) ? timeOfId(cause) : Number(STAMP_AND_SEQUENCE.exec(cause)?.[1]);
  return Number.isNaN(time) ? undefined : time + 1;
}

/** A UUID for one effect of a cause. Ids of one flow share their first digits, so they lie close together in an index. */
export function derivedId(cause: string, name: string): string {
  const hex = hashOf(cause, name);
  const time = timeAfter(cause);
  const prefix = time === undefined ? `${hex.slice(32, 40)}-${hex.slice(40, 44)}-8` : idPrefix(time);
  return `${prefix}${hex.slice(0, 3)}${tailOf(hex)}`;
}

/**
 * The nth id that a handler asks for. They sort in the order of asking. If the cause has no time, they start with the
 * time given, which may be another after a restore, and are marked as version 8.
 */
export function derivedSortableId(cause: string, service: string, n: number, otherwise: number): string {
  const time = timeAfter(cause);
  const prefix = idPrefix((time ?? Math.max(otherwise, 0)) + (n >> 12)).slice(0, -1) + (time === undefined ? 8 : 7);
  return `${prefix}${(n & 0xfff).toString(16).padStart(3, '0')}${tailOf(hashOf(cause, `${service} id ${n}`))}`;
}

/** Leaves out the time of a version 8 id, so that nothing derived from the id depends on it. */
export const stablePartOf = (key: string): string => (VERSION_8.test(key) ? key.slice(15) : key);
