import { type Caller, maySee } from '../../runtime/api/caller.ts';
import { Rejection } from '../../runtime/api/errors.ts';
import { HttpProblem } from './problem.ts';

/**
 * Narrows a search to what the caller may see, given the owner that it has named, if any. A scope without an `ownerId`
 * covers every owner. Null if the caller may see none of it.
 */
export function scopeOf(caller: Caller, named?: string): { ownerId: string | undefined } | null {
  if (caller.kind === 'operator') return { ownerId: named };
  return caller.kind === 'owner' && maySee(caller, named ?? caller.ownerId) ? { ownerId: caller.ownerId } : null;
}

/** The owner of something new. An owner's key may name only its own owner, and an operator must name one. */
export function requiredOwner(caller: Caller, named: string | undefined): string {
  const scope = scopeOf(caller, named);
  if (!scope) throw new HttpProblem(403, 'ownerId: this key belongs to another owner');
  if (scope.ownerId === undefined) throw new Rejection('ownerId: is required', { field: 'ownerId' });
  return scope.ownerId;
}
