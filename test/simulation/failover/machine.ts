import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { storePath } from '../../../internal/runtime/store/files.ts';
import { CopyProcess } from './copy-process.ts';
import { imageOf } from './disk.ts';
import type { Failover } from './failover.ts';

/** A disk, and a supervisor that starts its copy again whenever it has ended. */
export class Machine {
  readonly failover: Failover;
  readonly name: string;
  store: string;
  /** Absent while it is down. */
  process: CopyProcess | undefined;
  #stops = 0;

  constructor(failover: Failover, name: string) {
    this.failover = failover;
    this.name = name;
    this.store = this.#emptyDisk();
  }

  start(): void {
    this.process = new CopyProcess(this);
  }

  crash(): void {
    const { failover } = this;
    this.stopFor(failover.outage());
    if (!failover.mayLoseDisk || !failover.chance.happens(0.5)) return;
    failover.note(this, 'lost disk');
    this.store = this.#emptyDisk();
  }

  /** As on SIGTERM. */
  async handOver(): Promise<void> {
    const { process, failover } = this;
    await process?.copy.stop();
    if (process && this.process === process) this.stopFor(failover.outage());
  }

  stopFor(milliseconds: number): void {
    const { world } = this.failover;
    this.kill();
    const stop = this.#stops;
    world.later(
      milliseconds,
      () => stop === this.#stops && world.record.note(this.name, 'starts again') && this.start(),
    );
  }

  /** It also calls off any planned start. */
  kill(): void {
    const { process, failover } = this;
    this.#stops++;
    if (!process) return;
    this.process = undefined;
    this.store = imageOf(this.store, this.#newFolder());
    failover.untilClosed(process.kill());
  }

  #newFolder(): string {
    return join(this.failover.folder, this.failover.world.clock.newId());
  }

  #emptyDisk(): string {
    const folder = this.#newFolder();
    mkdirSync(folder);
    return storePath(folder, this.failover.name);
  }
}
