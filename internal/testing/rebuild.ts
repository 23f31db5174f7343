import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Service } from '../runtime/api/service.ts';
import { rebuild } from '../runtime/rebuild/rebuild.ts';
import { HEALTHY, type SimulatedDatabase } from './database.ts';
import type { Environment } from './environment.ts';

/** Runs the real rebuild on a stopped service's store. It ends only while simulated time passes. */
export async function rebuildIn(world: Environment, service: Service, db: SimulatedDatabase): Promise<number> {
  const folder = mkdtempSync(join(tmpdir(), 'quadrille-rebuild-'));
  const bus = world.connect(`the rebuild of ${service.name}`);
  db.disk = HEALTHY;
  try {
    return await rebuild({ service, db, bus, clock: world.clock, scratchPath: join(folder, 'scratch') });
  } finally {
    bus.die();
    rmSync(folder, { recursive: true, force: true });
  }
}
