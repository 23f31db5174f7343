import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { text } from '../../../streams/coercion.ts';
import { UserError } from '../../runtime/api/errors.ts';
import { storePath } from '../../runtime/store/files.ts';
import type { AppSettings } from '../app/application.ts';
import { print, printable, printJson, printTable } from '../config/terminal.ts';
import { APPLICATION_FILE } from '../data/data-folder.ts';
import { hashOf, type KeyChanges, keysRequired, LOCKED_OUT, NO_KEYS, newKey, withKeys } from '../keys/keys.ts';
import { expectSharedKeys } from '../keys/shared-keys.ts';
import { type Sharing, withSharing } from './key-sharing.ts';

/** Goes to stderr, so that stdout holds only what a script reads. */
const note = (line: string) => console.error(printable(line));

/** A mistyped `--data` would otherwise look like an installation without keys. */
function doubtAbout({ data, app }: AppSettings): string | undefined {
  if (!existsSync(data)) return `There is no folder ${resolve(data)}. Check --data.`;
  const trace = app.gateway?.service ? storePath(data, app.gateway.service) : join(data, APPLICATION_FILE);
  return existsSync(trace) ? undefined : `No gateway has run on ${resolve(data)} yet.`;
}

/** On a machine that has only the broker's address, no folder is made. */
const usesFolder = (settings: AppSettings, sharing: Sharing | undefined) =>
  !sharing || sharing.isExpected || doubtAbout(settings) === undefined;

/** The keys of the folder and of the broker together, oldest first. */
function knownKeys(settings: AppSettings, sharing: Sharing | undefined) {
  const { data } = settings;
  const ours = usesFolder(settings, sharing) && keysRequired(data) ? withKeys(data, (keys) => keys.content()) : NO_KEYS;
  const theirs = sharing?.content ?? NO_KEYS;
  const revoked = new Map([...ours.revoked, ...theirs.revoked]);
  const keys = [...new Map([...ours.keys, ...theirs.keys].map((key) => [key.id, key])).values()]
    .map((key) => ({ ...key, revoked: revoked.get(key.id) ?? null }))
    .sort((a, b) => a.created.localeCompare(b.created));
  return { required: ours.required || theirs.required, keys };
}

/** Returns why the change has not reached the broker, if it should have. It is then in the folder. */
async function save(change: KeyChanges, settings: AppSettings, sharing: Sharing | undefined) {
  if (usesFolder(settings, sharing)) {
    if (sharing) expectSharedKeys(settings.data);
    withKeys(settings.data, (keys) => keys.merge(change));
  }
  const failure = await sharing?.publish(change);
  if (failure && !usesFolder(settings, sharing))
    throw new UserError(`The change is not known to have reached the broker: ${failure}.`);
  return failure;
}

const onlyInFolder = (what: string, data: string, failure: string) =>
  `${what} is saved in ${resolve(data)}, but is not known to have reached the broker: ${failure}. ` +
  'It reaches the other gateways once a gateway on this folder connects.';

export async function addKey({ owner, operator }: { owner?: string; operator?: boolean }, settings: AppSettings) {
  const { data } = settings;
  if ((owner !== undefined) === Boolean(operator)) throw new UserError('Give either --owner ID or --operator.');
  const parsed = text(128).optional().safeParse(owner);
  if (!parsed.success) throw new UserError(`--owner ${parsed.error.issues[0]?.message}.`);
  await withSharing(settings, async (sharing) => {
    const doubt = existsSync(data) ? doubtAbout(settings) : `Made a new data folder, ${resolve(data)}.`;
    const isFirst = !knownKeys(settings, sharing).required;
    const { key, stored } = newKey(parsed.data ?? null);
    const failure = await save({ required: true, keys: [stored], revoked: [] }, settings, sharing);
    if (failure) note(onlyInFolder('The key', data, failure));
    else if (sharing) note('The broker has the key, so every gateway accepts it within a second.');
    else if (doubt) note(`${doubt} The key counts only for a gateway that runs with this --data.`);
    const where = sharing && !failure ? '' : ` in ${data}`;
    if (isFirst) note(`This is the first key${where}: from now on the gateway requires one.`);
    print(key);
  });
}

export const listKeys = ({ json }: { json?: boolean }, settings: AppSettings) =>
  withSharing(settings, async (sharing) => {
    const { required, keys } = knownKeys(settings, sharing);
    const items = keys.map(({ id, ownerId, created, revoked }) => ({ id, ownerId, created, revoked }));
    const doubt = sharing
      ? sharing.failure && `These are only the keys in ${resolve(settings.data)}: ${sharing.failure}.`
      : !required && doubtAbout(settings);
    if (doubt) note(doubt);
    if (required && items.every(({ revoked }) => revoked)) note(LOCKED_OUT);
    const rows = items.map((key) => [
      key.id,
      key.ownerId === null ? 'operator' : `owner ${key.ownerId}`,
      key.created,
      key.revoked ?? '-',
    ]);
    if (json) printJson({ items });
    else if (rows.length > 0) printTable(['ID', 'FOR', 'CREATED', 'REVOKED'], rows);
    else print(required || doubt ? 'No keys.' : 'No keys, so the gateway serves only this machine.');
  });

export const revokeKey = (keyOrId: string, settings: AppSettings) =>
  withSharing(settings, async (sharing) => {
    const { data } = settings;
    const wanted = keyOrId.trim();
    const key = knownKeys(settings, sharing).keys.find(({ id, hash }) => id === wanted || hash === hashOf(wanted));
    if (!key && sharing?.failure) {
      throw new UserError(`Nothing was revoked. There is no such key in ${resolve(data)}, and ${sharing.failure}.`);
    }
    const doubt = sharing ? undefined : doubtAbout(settings);
    if (!key) throw new UserError(`There is no such key. ${doubt ?? '"quadrille keys list" shows their ids.'}`);
    const time = key.revoked ?? new Date().toISOString();
    const failure = await save({ required: true, keys: [], revoked: [[key.id, time]] }, settings, sharing);
    if (failure) throw new UserError(onlyInFolder('The revocation', data, failure));
    print(
      sharing
        ? 'Revoked. The broker has the revocation, so every gateway refuses the key within a second.'
        : 'Revoked.',
    );
  });
