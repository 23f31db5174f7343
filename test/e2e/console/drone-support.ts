import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tempDir } from '../../support/scratch.ts';
import { until } from '../../support/wait.ts';

export const shownId = (page): string => page.url().split('/').at(-1);

/** A time as the browsers' forms take it. */
export const inTokyo = (time: string) => new Date(Date.parse(time) + 9 * 3_600_000).toISOString().slice(0, 16);

/** Chooses a file with this content in the open dialog. */
export async function choose(page, name: string, content: string) {
  const path = join(tempDir(), name);
  writeFileSync(path, content);
  await page.locator('dialog [type=file]').setInputFiles(path);
}

/** Speaks as the drones do. */
export async function groundStation(system) {
  const nats = await system.nats();
  const report = async (droneId: string, said = {}) =>
    (await nats.request(`drone.${droneId}.report`, JSON.stringify(said), { timeout: 10_000 })).json();
  const ordered = (droneId: string, action: string) =>
    until(async () => {
      const orders = await report(droneId);
      return orders.action === action && orders.mission;
    }, `${droneId} to be told to ${action}`);

  /** Books a delivery for now, and has its drone leave. */
  async function takeOff(changes = {}) {
    const id = await system.book(changes);
    const { droneId } = await system.reaches(id, 'scheduled');
    const { id: missionId, depot } = await ordered(droneId, 'prepare');
    const say = (event?: string, more = {}) => report(droneId, { missionId, event, ...more });
    await say('ready', { position: depot });
    async function pickUp() {
      await say('arrived');
      await ordered(droneId, 'pickUp');
      await say('pickedUp');
    }
    return { id, droneId, say, pickUp };
  }

  return { report, ordered, takeOff };
}
