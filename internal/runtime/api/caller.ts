/** Who made a request. Whoever is not known to be an owner or an operator is anonymous, and may see no owner's data. */
export type Caller =
  { readonly kind: 'anonymous' } | { readonly kind: 'owner'; readonly ownerId: string } | { readonly kind: 'operator' };

export const ANONYMOUS: Caller = Object.freeze({ kind: 'anonymous' });
export const OPERATOR: Caller = Object.freeze({ kind: 'operator' });

/** Whom a route admits. `owner` admits operators too. */
export const AUDIENCES = ['anyone', 'owner', 'operator'] as const;
export type Audience = (typeof AUDIENCES)[number];

/** True for an operator, and for that owner. */
export const maySee = (caller: Caller, ownerId: string | null | undefined): boolean =>
  caller.kind === 'operator' || (caller.kind === 'owner' && caller.ownerId === ownerId);

const OWNER = 'owner:';

/** A caller as it travels in a header or an envelope: `operator`, `owner:ID` with the id percent-encoded, or nothing. */
export function writeCaller(caller: Caller = ANONYMOUS): string | undefined {
  if (caller.kind === 'anonymous') return undefined;
  if (caller.kind === 'operator') return 'operator';
  if (caller.kind === 'owner' && typeof caller.ownerId === 'string' && caller.ownerId !== '') {
    return OWNER + encodeURIComponent(caller.ownerId);
  }
  throw new TypeError("a caller is { kind: 'owner', ownerId }, { kind: 'operator' } or { kind: 'anonymous' }");
}

/** Anything that `writeCaller` could not have written is anonymous. */
export function readCaller(text: unknown): Caller {
  if (text === 'operator') return OPERATOR;
  if (typeof text !== 'string' || !text.startsWith(OWNER) || text === OWNER) return ANONYMOUS;
  try {
    return { kind: 'owner', ownerId: decodeURIComponent(text.slice(OWNER.length)) };
  } catch {
    return ANONYMOUS;
  }
}
