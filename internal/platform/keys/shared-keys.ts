// How a folder's keys and the broker's meet, for the gateway, the command line and backups.
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { registrySubject, type StreamSettings } from '../../../streams/topology.ts';
import { UserError } from '../../runtime/api/errors.ts';
import type { Bus } from '../../runtime/bus/bus.ts';
import { failoverSettings } from '../../runtime/replication/stream-settings.ts';
import { storePath } from '../../runtime/store/files.ts';
import { readMembership, readRecord, updateMembership } from '../../runtime/sync/registry.ts';
import { contentOf, isTurnedOff, KEYS_STREAM, type KeyLog, keysStream, readKeyLog } from './key-log.ts';
import { KEY_STORE, keysRequired, withKeys } from './keys.ts';

/**
 * `turning`: the folder's gateway has begun to open or close the broker's log, and may finish that after a restart.
 * `left-over`: it has seen that another has closed the log, so its keys are stale even if the broker loses that entry.
 */
type Stage = 'sharing' | 'turning' | 'left-over';

/**
 * Names the installation whose gateways the folder shares its keys with, and then the stage. It is empty until the folder
 * knows their keys.
 */
const markerPath = (dataDir: string) => join(dataDir, 'keys-shared');

export const sharesKeys = (dataDir: string): boolean => existsSync(markerPath(dataDir));

const markerIn = (dataDir: string): string => (sharesKeys(dataDir) ? readFileSync(markerPath(dataDir), 'utf8') : '');

const sharedWith = (dataDir: string): string => markerIn(dataDir).split(' ')[0] ?? '';

export const isAtStage = (dataDir: string, stage: Stage): boolean => markerIn(dataDir).endsWith(` ${stage}`);

/** Whether failover has been turned off, as far as the log or this folder can tell. */
export const isKnownOff = (log: KeyLog, dataDir: string): boolean =>
  isTurnedOff(log) || (!log.isOpen && isAtStage(dataDir, 'left-over'));

export const hasLearnedKeys = (dataDir: string): boolean => sharedWith(dataDir) !== '';

/** Whether the folder last kept its keys without failover, so that no other gateway may know them. */
export const hasOwnKeys = (dataDir: string): boolean =>
  existsSync(storePath(dataDir, KEY_STORE)) && (!sharesKeys(dataDir) || isAtStage(dataDir, 'turning'));

/** A folder that has never required a key did not close a log that has some, and would revoke them all by opening it. */
export const mayOpen = (log: KeyLog, dataDir: string): boolean =>
  hasOwnKeys(dataDir) && (keysRequired(dataDir) || !log.required);

/** Call before keys.db is first used under failover, so that a new one is never taken for the folder's own. */
export function expectSharedKeys(dataDir: string): void {
  if (existsSync(storePath(dataDir, KEY_STORE))) return;
  mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  writeFileSync(markerPath(dataDir), '', { flag: 'a', flush: true });
}

export function startSharingKeys(dataDir: string, installation: string, stage: Stage = 'sharing'): void {
  const marker = `${installation} ${stage}`;
  if (markerIn(dataDir) === marker) return;
  const draft = `${markerPath(dataDir)}.${process.pid}`;
  writeFileSync(draft, marker, { flush: true });
  renameSync(draft, markerPath(dataDir));
}

export const stopSharingKeys = (dataDir: string): void => rmSync(markerPath(dataDir), { force: true });

/**
 * The broker's installation, once a service has run. Throws if the folder's keys are another's, as they must not mix.
 * `joined` gives the installations of the folder's stores.
 */
export async function installationOf(bus: Bus, dataDir: string, joined: () => string[]): Promise<string | undefined> {
  const theirs = await readRecord<string>(bus, registrySubject.installation);
  if (theirs === undefined) return undefined;
  const isShared = hasLearnedKeys(dataDir);
  const ours = isShared ? [sharedWith(dataDir)] : joined();
  if (ours.length === 0 || ours.includes(theirs)) return theirs;
  const remedy = isShared ? ` To use them in this installation too, delete ${markerPath(dataDir)}.` : '';
  throw new UserError(
    `The API keys in ${dataDir} belong to another installation than this broker. Check --data and NATS_URL.${remedy}`,
  );
}

/** Creates the stream with the installation's settings, unless it is there. */
export async function ensureKeysStream(bus: Bus, given: StreamSettings): Promise<void> {
  if (await bus.stream(KEYS_STREAM)) return;
  await bus.createStream(keysStream(failoverSettings(bus, (await readMembership(bus)).settings, given)));
}

/** Every store then remembers that keys are required, even if the broker and every gateway lose their data. */
export const recordKeysRequired = (bus: Bus): Promise<void> =>
  updateMembership(bus, (found) => (found && !found.requiresKeys ? { ...found, requiresKeys: true } : undefined));

/** Why a gateway may not go by the keys of a folder that does not share them, if it may not. */
export async function reasonToShare(bus: Bus, dataDir: string): Promise<string | undefined> {
  const [log, { requiresKeys }] = await Promise.all([readKeyLog(bus), readMembership(bus)]);
  if (log.isOpen) return 'The gateways of this installation share their API keys, so start this one with --failover.';
  if (keysRequired(dataDir) || !(log.required || requiresKeys)) return undefined;
  return (
    `The API keys of this installation are not in ${dataDir}. Check --data, or start the gateway with --failover. ` +
    'If they are lost, run "quadrille keys add --operator".'
  );
}

/** Adds the broker's keys and revocations to the keys.db in a folder, such as a backup. It writes nothing to the broker. */
export async function mergeSharedKeys(bus: Bus, folder: string): Promise<void> {
  const [log, { requiresKeys = false }] = await Promise.all([readKeyLog(bus), readMembership(bus)]);
  withKeys(folder, (keys) => keys.merge({ ...contentOf(log), required: log.required || requiresKeys }));
}
