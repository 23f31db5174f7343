import { Database, SqliteDatabase, StoreFault } from '../runtime/store/database.ts';

/** What happens around each commit. */
export interface Disk {
  /** False if the commit must fail. */
  beforeCommit(): boolean;
  afterCommit(): void;
}

export const HEALTHY: Disk = { beforeCommit: () => true, afterCommit() {} };

/** Real SQLite in memory, which outlives the simulated processes that use it. */
export class SimulatedDatabase extends Database {
  disk = HEALTHY;

  constructor() {
    super(new SqliteDatabase(':memory:'));
  }

  override write<T>(change: () => T): T {
    const { disk } = this;
    const result = super.write(() => {
      const result = change();
      if (!disk.beforeCommit()) throw new StoreFault('the simulated disk refuses the commit');
      return result;
    });
    disk.afterCommit();
    return result;
  }
}
