import { closeSync, existsSync, fsyncSync, openSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { peek, replicaPathOf } from '../store/files.ts';
import type { Term } from './entry.ts';
import type { Peers } from './peers.ts';

/** What a copy knows of its own store, in a file beside it. */
export type ReplicaState = {
  /** Names this copy among the others. */
  copy: string;
  /** The store's inode. A file with another has been copied here, perhaps while it was changing. */
  file: string;
  /** When the store was last written, if this copy has closed it since. Any later change is another program's. */
  modified?: string | undefined;
  term: Term;
  /** The store's file has every entry up to this one, which is of that term. */
  seq: number;
} & (
  | { role: 'standby' }
  | {
      /** It was the active copy when it last ran, so its store has all the work of its term. */
      role: 'active';
      /** The changelog had this entry, and the store's file, without its log, has nothing later. */
      confirmed: number;
      /** Whether the store was closed with nothing left to replicate. */
      isClean: boolean;
      peers: Peers;
    }
);

export type ActiveState = Extract<ReplicaState, { role: 'active' }>;

export const inodeOf = (path: string): string => String(statSync(path, { bigint: true, throwIfNoEntry: false })?.ino);

export const modifiedTimeOf = (path: string): string =>
  String(statSync(path, { bigint: true, throwIfNoEntry: false })?.mtimeNs);

/** Whether the state was written for this very file. */
export const isInPlace = (store: string, { file }: ReplicaState): boolean => file === inodeOf(store);

/** Nothing for a store that is not replicated, or is gone. */
export function readReplicaState(store: string): ReplicaState | undefined {
  const path = replicaPathOf(store);
  return existsSync(path) && existsSync(store) ? JSON.parse(readFileSync(path, 'utf8')) : undefined;
}

/** A copy that is killed during a service's very first seeding leaves a file with no tables, which holds no work. */
export const hasTables = (store: string): boolean => peek(store, () => true) ?? false;

/** When this returns, the state is on disk. */
export function writeReplicaState(store: string, state: ReplicaState): void {
  const path = replicaPathOf(store);
  writeFileSync(`${path}-new`, JSON.stringify(state), { mode: 0o600, flush: true });
  renameSync(`${path}-new`, path);
  syncFolderOf(path);
}

export function syncFolderOf(path: string): void {
  const folder = openSync(dirname(path), 'r');
  try {
    fsyncSync(folder);
  } finally {
    closeSync(folder);
  }
}
