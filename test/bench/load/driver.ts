// The one load driver that every system faces.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Sandbox } from '../sandbox.ts';
import { now } from './clock.ts';
import { type Connection, httpPost, openConnection } from './connection.ts';
import { Ledger } from './ledger.ts';
import { bodyOf, fieldIn } from './requests.ts';

const STALL_MS = 60_000;
const TIMER_SLACK_MS = 1.5;
const neverSignalled = new Int32Array(new SharedArrayBuffer(4));

export interface Target {
  port: number;
  path: string;
  onBooked(listener: (packageId: string, at: number, deliveryId?: string) => void): void;
  /** Throws unless the system's own records hold exactly this many bookings. */
  audit(bookings: number): Promise<void>;
}

/** Requests that are built and connections that are open before any clock starts. */
export class Load {
  readonly ledger: Ledger;
  readonly #requests: Buffer[];
  readonly #pool: Connection[];
  readonly #sandbox: Sandbox;
  #next = 0;

  constructor(sandbox: Sandbox, ledger: Ledger, requests: Buffer[], pool: Connection[]) {
    this.#sandbox = sandbox;
    this.ledger = ledger;
    this.#requests = requests;
    this.#pool = pool;
  }

  #send(connection: Connection, sentAt: number, onAccepted: () => void) {
    const slot = this.#next++;
    this.ledger.sentAt[slot] = sentAt;
    connection.post(this.#requests[slot] as Buffer, (response) => {
      this.ledger.accept(slot, fieldIn(response, 'deliveryId'));
      onAccepted();
    });
  }

  /** Each connection sends again as soon as it has its 202. Resolves when every request has one. */
  async closedLoop() {
    for (const connection of this.#pool) {
      const again = () => this.#next < this.ledger.count && this.#send(connection, now(), again);
      again();
    }
    await this.#accepted();
  }

  /** Sends on a timetable. A request's clock starts when it was due, even if it had to wait for a connection. */
  async openLoop(perSecond: number) {
    const [start, gap, idle] = [now(), 1000 / perSecond, [...this.#pool]];
    const due = () => start + this.#next * gap;
    const sendDue = () => {
      while (this.#next < this.ledger.count && idle.length > 0 && due() <= now()) {
        const connection = idle.shift() as Connection;
        this.#send(connection, due(), () => {
          idle.push(connection);
          sendDue();
        });
      }
    };
    const tick = async () => {
      if (gap < 4 * TIMER_SLACK_MS) return sleep(1);
      // A timer alone fires up to a millisecond late, which would be charged to the system.
      const at = due();
      await sleep(Math.max(1, at - now() - TIMER_SLACK_MS));
      Atomics.wait(neverSignalled, 0, 0, Math.max(0, at - now()));
    };
    for (sendDue(); this.#next < this.ledger.count && now() - due() < STALL_MS; sendDue()) await tick();
    await this.#accepted();
  }

  async #accepted() {
    await this.#reach('accepted');
    for (const connection of this.#pool) connection.close();
  }

  async booked() {
    await this.#reach('booked');
    this.ledger.checkIds();
    return this.ledger;
  }

  async #reach(stage: 'accepted' | 'booked') {
    const { ledger } = this;
    while (ledger[stage] < ledger.count) {
      const seen = ledger[stage];
      await this.#sandbox.until(`more than ${seen} of ${ledger.count} ${stage}`, () => ledger[stage] > seen, STALL_MS);
    }
  }
}

export class Driver {
  sent = 0;
  readonly sandbox: Sandbox;
  readonly #target: Target;
  #ledger = new Ledger(0, 0);

  constructor(sandbox: Sandbox, target: Target) {
    this.sandbox = sandbox;
    this.#target = target;
    target.onBooked((packageId, at, deliveryId) => this.#ledger.book(packageId, at, deliveryId));
  }

  async prepare(count: number, connections: number): Promise<Load> {
    const { port, path } = this.#target;
    const requests = Array.from({ length: Math.ceil(count) }, (_, i) => httpPost(path, bodyOf(this.sent + i)));
    this.#ledger = new Ledger(this.sent, requests.length);
    this.sent += requests.length;
    const pool = await Promise.all(Array.from({ length: connections }, () => openConnection(port, this.sandbox.fail)));
    return new Load(this.sandbox, this.#ledger, requests, pool);
  }

  /** Books this many as fast as the system can. The rate runs from the first POST to the last booking. */
  async book(count: number, connections = 256): Promise<Ledger> {
    const load = await this.prepare(count, connections);
    await load.closedLoop();
    return load.booked();
  }

  audit() {
    return this.#target.audit(this.sent);
  }
}
