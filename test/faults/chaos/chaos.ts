import { writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { audit, newestDecided } from './audit.ts';
import type { Fault } from './faults.ts';
import { dronesFor, HEAD_START, Load } from './load.ts';
import { setStage } from './stage.ts';

/**
 * Within a burst, faults land on a system that is still recovering. Between bursts it must settle by itself, or the
 * next fault could mend what the last one broke.
 */
const BURST = 3;
const PATIENCE = 120_000;

/** Books while the faults strike, spread evenly over the bookings, and then audits. */
export async function chaos(bookings: number, faults: Fault[], { say = (_line: string) => {}, logFile = '' } = {}) {
  const stage = await setStage(dronesFor(bookings));
  const load = new Load(stage.url);
  // As `quadrille up` would do. A broker that falls over by itself is one more fault to survive.
  stage.broker.onPanic = () => {
    say('nats-server has panicked, and is started again');
    void stage.broker.start();
  };

  async function play() {
    for (const [i, fault] of faults.entries()) {
      if (i % BURST === 0) {
        await stage.allReady();
        await newestDecided(stage.url, Math.ceil((BURST * bookings) / faults.length), PATIENCE);
      }
      const strike = sleep(HEAD_START).then(() => {
        say(`fault ${i + 1}, at ${load.accepted.length} bookings: ${fault.name}`);
        return fault.strike(stage);
      });
      await Promise.all([load.bookUpTo(Math.round((bookings * (i + 1)) / faults.length)), strike]);
    }
    await load.bookUpTo(bookings);
    say(load.summary);
    return audit(stage.url, load, { patience: PATIENCE });
  }

  try {
    return await Promise.race([play(), stage.crashed]);
  } finally {
    await load.close();
    await stage.close();
    if (logFile) writeFileSync(logFile, stage.log().join('\n'));
  }
}
