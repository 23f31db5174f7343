// What `call` and `publish` share: their input, and who they act as.
import { z } from 'zod';
import { OPERATOR } from '../../runtime/api/caller.ts';
import { UserError } from '../../runtime/api/errors.ts';
import { parseJson } from '../../runtime/api/json.ts';
import { readJsonFile } from '../config/input.ts';
import type { SendOptions } from '../inspect/directory.ts';

export interface RequestFlags {
  owner?: string;
  idempotencyKey?: string;
}

const TIMEOUT = 10_000;
const STARTS_AS_JSON = /^\s*([{["]|(-?\d[\d.eE+-]*|true|false|null)\s*$)/;

/** JSON itself, the name of a file, or "-" for standard input. */
export const jsonIn = (source: string): unknown =>
  STARTS_AS_JSON.test(source) ? parseJson(Buffer.from(source)) : readJsonFile(source, 'data file', z.unknown());

export function optionsFrom({ owner, idempotencyKey }: RequestFlags): SendOptions & { timeout: number } {
  const ownerId = owner?.trim();
  if (ownerId === '') throw new UserError("--owner needs an owner's id.");
  return { caller: ownerId ? { kind: 'owner', ownerId } : OPERATOR, idempotencyKey, timeout: TIMEOUT };
}
