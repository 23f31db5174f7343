import { setTimeout as sleep } from 'node:timers/promises';
import { Unavailable } from '../../runtime/api/errors.ts';
import type { Bus } from '../../runtime/bus/bus.ts';
import { Changelog } from '../../runtime/replication/changelog.ts';
import { readCopies, readWitness } from '../../runtime/replication/copies.ts';
import type { Entry, Position } from '../../runtime/replication/entry.ts';
import { Diverged, Follower } from '../../runtime/replication/follower.ts';
import { reaches } from '../../runtime/replication/plan.ts';

const POLL_MS = 50;
/** How often it looks for an entry that the changelog has, and the node that answers has not. */
const MOST_MISSES = 40;

export const isSamePlace = (one: Position | undefined, other: Position | undefined): boolean =>
  one?.seq === other?.seq && one?.term.id === other?.term.id;

/** Builds a service's store from its changelog. Where trying again may help, a method rejects with `Unavailable`. */
export class ChangelogReader {
  readonly service: string;
  readonly path: string;
  readonly #bus: Bus;
  readonly #changelog: Changelog;
  #follower: Follower | undefined;

  constructor(bus: Bus, service: string, path: string) {
    this.service = service;
    this.path = path;
    this.#bus = bus;
    this.#changelog = new Changelog(bus, service);
  }

  /** The last entry of a changelog that holds a whole store. */
  async head(): Promise<Entry> {
    const { head } = await this.#changelog.state();
    if (!head) throw this.#trouble('is not on the broker. Start its last active copy, which writes it again');
    if (head.end === 'closed') throw this.#trouble('has just been closed, as failover was turned off');
    if (head.snapshot === 0) throw this.#trouble('does not hold the whole store yet');
    return head;
  }

  /** Reads how far the changelog is known to have come. Gives a check that a head, read later, is not short of that. */
  async endCheck(): Promise<(head: Entry) => void> {
    const [witness, copies] = await Promise.all([
      readWitness(this.#bus, this.service),
      readCopies(this.#bus, this.service),
    ]);
    const known = [witness, ...copies.map(({ position }) => position)];
    return (head) => {
      const isVouchedFor = head.end !== undefined || witness?.term.origin.id === head.term.origin.id;
      if (isVouchedFor && known.every((position) => !position || reaches(head, position))) return;
      throw this.#trouble('may have lost its end. Start its last active copy, or run "quadrille promote"');
    };
  }

  /** Makes the file the store as of that entry. A commit that is unfinished there has had no effect, and is left out. */
  async advanceTo(head: Entry): Promise<void> {
    this.#follower ??= new Follower(this.#changelog, this.path, { snapshot: head.snapshot });
    const follower = this.#follower;
    try {
      for (let misses = 0; follower.next <= head.seq; ) {
        const entries = await follower.read(head.seq);
        for (const entry of entries) follower.apply(entry);
        misses = entries.length > 0 ? 0 : misses + 1;
        if (misses === 0) continue;
        const { stream } = await this.#changelog.state();
        if (!stream || stream.firstSeq > follower.next || misses > MOST_MISSES) break;
        await sleep(POLL_MS);
      }
      if (follower.isWhole && isSamePlace(follower.last, head)) return;
    } catch (error) {
      if (!(error instanceof Diverged)) throw error;
    }
    // The next try begins with the latest snapshot.
    this.close();
    throw this.#trouble('was trimmed or replaced while it was being read');
  }

  close(): void {
    this.#follower?.close();
    this.#follower = undefined;
  }

  #trouble(what: string): Unavailable {
    return new Unavailable(`the changelog of ${this.service} ${what}`);
  }
}
