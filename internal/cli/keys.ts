import { ownerId } from '../../streams/delivery/request.ts';
import { Keys } from '../keys/keys.ts';
import type { Settings } from '../process/settings.ts';
import { print, printJson, printTable } from '../process/terminal.ts';
import { UserError } from '../runtime/errors.ts';

function withKeys({ data }: Settings, use: (keys: Keys) => void): void {
  const keys = new Keys(data);
  try {
    use(keys);
  } finally {
    keys.close();
  }
}

export function addKey({ owner, operator }: { owner?: string; operator?: boolean }, settings: Settings): void {
  if ((owner !== undefined) === Boolean(operator)) throw new UserError('Give either --owner ID or --operator.');
  const parsed = ownerId.optional().safeParse(owner);
  if (!parsed.success) throw new UserError(`--owner ${parsed.error.issues[0]?.message}.`);
  withKeys(settings, (keys) => {
    if (!keys.everMade)
      console.error(`This is the first key in ${settings.data}: from now on the gateway requires one.`);
    print(keys.add(parsed.data ?? null));
  });
}

export const listKeys = ({ json }: { json?: boolean }, settings: Settings): void =>
  withKeys(settings, (keys) => {
    const items = keys.list();
    if (json) return printJson({ items });
    if (items.length === 0) return print('No keys, so the gateway serves only this machine.');
    const rows = items.map((key) => [
      key.id,
      key.ownerId === null ? 'operator' : `owner ${key.ownerId}`,
      key.created,
      key.revoked ?? '-',
    ]);
    printTable(['ID', 'FOR', 'CREATED', 'REVOKED'], rows);
  });

export const revokeKey = (keyOrId: string, settings: Settings): void =>
  withKeys(settings, (keys) => {
    if (!keys.revoke(keyOrId.trim()))
      throw new UserError('There is no such key. "quadrille keys list" shows their ids.');
    print('Revoked.');
  });
