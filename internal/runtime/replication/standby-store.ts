import { existsSync, mkdtempSync, renameSync, rmSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { Log } from '../api/telemetry.ts';
import { replicaPathOf } from '../store/files.ts';
import type { Changelog } from './changelog.ts';
import type { Entry, Position } from './entry.ts';
import { Diverged, Follower } from './follower.ts';
import {
  hasTables,
  inodeOf,
  isInPlace,
  modifiedTimeOf,
  type ReplicaState,
  readReplicaState,
  syncFolderOf,
  writeReplicaState,
} from './replica-state.ts';

const LOG_FILES = ['-wal', '-shm'];

const loadingPathOf = (store: string) => `${store}-loading`;

/** Keeps a copy's store in step with the changelog, while no connection has it open. */
export class StandbyStore {
  readonly #path: string;
  readonly #copy: string;
  readonly #changelog: Changelog;
  readonly #log: Log;
  #follower: Follower | undefined;
  /** Of the changelog for which the follower was made. */
  #origin: string | undefined;
  /** The store's state when this began to follow, until the follower has passed all that the store had then. */
  #before: ReplicaState | undefined;
  #saved: Position | undefined;
  #mustLoad = false;
  /** Whether the store may hold work that the changelog lacks, and so must not be overwritten. */
  #mustKeep = false;

  constructor(path: string, copy: string, changelog: Changelog, log: Log) {
    this.#path = path;
    this.#copy = copy;
    this.#changelog = changelog;
    this.#log = log;
    rmSync(loadingPathOf(path), { force: true });
  }

  get follower(): Follower | undefined {
    return this.#follower;
  }

  /** Prepares to follow the changelog that ends in `head`: from where the store is if it can, or else from a snapshot. */
  follow(head: Entry, firstSeq: number): void {
    const follower = this.#follower;
    if (follower && this.#origin === head.term.origin.id && follower.next >= firstSeq) return;
    this.close();
    this.#origin = head.term.origin.id;
    const state = readReplicaState(this.#path);
    const isEdited = state?.modified && isInPlace(this.#path, state) && state.modified !== modifiedTimeOf(this.#path);
    if (isEdited) this.#mustLoad = this.#mustKeep = true;
    if (state && this.#canContinue(state, head, firstSeq)) {
      this.#before = state;
      // Saved first: without its log, the store no longer has all the work of its term.
      this.#save(state);
      this.#removeLog();
      this.#follower = new Follower(this.#changelog, this.#path, { after: { seq: state.seq, term: state.term } });
    } else {
      const isOverruled = state?.role === 'active' && state.term.origin.id !== head.term.origin.id;
      this.#mustKeep ||= state ? isOverruled && head.term.origin.forced === true : hasTables(this.#path);
      this.#follower = new Follower(this.#changelog, loadingPathOf(this.#path), { snapshot: head.snapshot });
      this.#log.info({}, 'loading a snapshot');
    }
  }

  /** Stops following if another program has written to the store. */
  verify(): void {
    if (!this.#follower?.isEdited) return;
    this.#log.warn({}, "another program has changed this standby's store, so it is loaded again");
    this.loadAgain();
    const state = readReplicaState(this.#path);
    if (state) writeReplicaState(this.#path, { ...state, file: '' });
  }

  apply(entry: Entry): void {
    this.verify();
    const follower = this.#follower;
    if (!follower) return;
    try {
      const before = this.#before;
      if (before?.role === 'active' && entry.seq <= before.confirmed && entry.term.id !== before.term.id) {
        this.#mustKeep = true;
        throw new Diverged('the changelog has lost work that this store holds');
      }
      follower.apply(entry);
    } catch (error) {
      if (error instanceof Diverged) this.loadAgain();
      throw error;
    }
    if (follower.isWhole && follower.path !== this.#path) this.#install(follower);
    // So the saved state always names the latest term that has changed the file.
    else if (entry.previous !== undefined) this.save();
  }

  /** Syncs the store, and records how far it has come. */
  save(): void {
    const follower = this.#follower;
    if (follower?.path !== this.#path || !follower.position || follower.position === this.#saved) return;
    follower.sync();
    this.#save(follower.position);
  }

  /** The store cannot be trusted, so the next `follow` begins with a snapshot. */
  loadAgain(): void {
    this.#mustLoad = true;
    this.#stop();
  }

  /** Afterwards the store can be opened. */
  close(): void {
    this.verify();
    const follower = this.#follower;
    if (follower?.path === this.#path && follower.position) {
      follower.sync();
      this.#save(follower.position, inodeOf(this.#path), modifiedTimeOf(this.#path));
      // A reader may have left them, for an earlier state of the file.
      this.#removeLog();
    }
    this.#stop();
  }

  #stop(): void {
    this.#follower?.close();
    this.#follower = this.#before = undefined;
    rmSync(loadingPathOf(this.#path), { force: true });
  }

  #canContinue(state: ReplicaState, head: Entry, firstSeq: number): boolean {
    // Without its log, a store that was not closed cleanly has been checkpointed by another program.
    const hasLog = Boolean(statSync(`${this.#path}-wal`, { throwIfNoEntry: false })?.size);
    return (
      !this.#mustLoad &&
      isInPlace(this.#path, state) &&
      state.term.origin.id === head.term.origin.id &&
      state.seq + 1 >= firstSeq &&
      state.seq <= head.seq &&
      (state.role === 'standby' || state.isClean || hasLog)
    );
  }

  /** A crash between any two steps leaves no store, or one with a state that does not fit it. Both are loaded again. */
  #install(loaded: Follower): void {
    const { position } = loaded;
    if (!position) return;
    loaded.sync();
    if (this.#mustKeep) this.#setAside();
    rmSync(this.#path, { force: true });
    this.#removeLog();
    this.#save(position, inodeOf(loaded.path));
    renameSync(loaded.path, this.#path);
    syncFolderOf(this.#path);
    this.#stop();
    this.#mustLoad = this.#mustKeep = false;
    this.#follower = new Follower(this.#changelog, this.#path, { after: position });
  }

  #setAside(): void {
    const aside = mkdtempSync(join(dirname(this.#path), `before-failover-${basename(this.#path, '.db')}-`));
    const files = ['', ...LOG_FILES].map((suffix) => this.#path + suffix);
    for (const file of files.filter(existsSync)) renameSync(file, join(aside, basename(file)));
    rmSync(replicaPathOf(this.#path), { force: true });
    this.#log.warn({ folder: aside }, "this copy's store did not match the changelog, and has been moved aside");
  }

  #save(position: Position, file = inodeOf(this.#path), modified?: string): void {
    writeReplicaState(this.#path, {
      role: 'standby',
      copy: this.#copy,
      file,
      modified,
      seq: position.seq,
      term: position.term,
    });
    this.#saved = position;
  }

  #removeLog(): void {
    for (const suffix of LOG_FILES) rmSync(this.#path + suffix, { force: true });
  }
}
