import { copyFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Sandbox } from '../../../bench/sandbox.ts';
import { httpClient } from '../../../support/system.ts';
import type { Network } from '../../cluster/network.ts';
import { audit, newestDecided } from '../audit.ts';
import { dronesFor, HEAD_START, Load } from '../load.ts';
import type { HostFault } from './faults.ts';
import { COPIED, type Hosts, startHosts } from './hosts.ts';
import { checkWitness, compareStores } from './stores.ts';

const PATIENCE = 60_000;
/** After this long a client turns to the other gateway. */
const CLIENT_TIMEOUT = 1000;
const BETWEEN_PROBES = 100;

type Say = (line: string) => void;

/**
 * Books while the faults strike, one at a time, and then audits. `waits` holds, for each fault of a kind, the most
 * seconds that a booking took from its first request until a gateway showed its outcome: after the loss, and when what
 * was struck came back.
 */
export const failoverChaos = (
  network: Network,
  bookings: number,
  faults: HostFault[],
  { say = (_line: string) => {}, logFile = '' } = {},
) =>
  Sandbox.use(async (sandbox) => {
    const hosts = await startHosts(sandbox, network, dronesFor(bookings));
    const { gateways, headers } = hosts;
    const load = new Load(gateways, { headers, timeout: CLIENT_TIMEOUT });
    sandbox.beforeClose(() => {
      void load.close();
      if (logFile) copyFileSync(hosts.logFile, logFile);
    });
    const report: Say = (line) => {
      say(line);
      hosts.note(line);
    };
    const waits = new Map<string, { afterLoss: number; atReturn: number }[]>();
    const share = bookings / faults.length;

    await hosts.whole();
    for (const [i, fault] of faults.entries()) {
      const name = `fault ${i + 1}, at ${load.accepted.length} bookings: ${fault.kind} (${fault.target})`;
      hosts.note(name);
      // Half of the share meets the fault, and half meets the return of what it struck.
      const during = async <T>(part: number, act: () => T) =>
        (await Promise.all([sleep(HEAD_START).then(act), load.bookUpTo(Math.round(share * (i + part)))]))[0];
      const unlessStuck = (cause) => Promise.reject(new Error(`no recovery from ${name}`, { cause }));
      let mend: () => unknown;
      const afterLoss = await longestWait(hosts, load, async () => {
        const struck = fault.aim(hosts);
        mend = await during(0.5, () => fault.strike(hosts, struck));
        await Promise.all([load.bookAndFollow(), hosts.takenOverFrom(struck)]);
      }).catch(unlessStuck);
      hosts.note('mending');
      const atReturn = await longestWait(hosts, load, async () => {
        await during(1, mend);
        await hosts.whole();
        // The system must settle by itself, or the next fault could mend what this one broke.
        await newestDecided(gateways[0], share, PATIENCE, headers);
      }).catch(unlessStuck);
      waits.set(fault.kind, [...(waits.get(fault.kind) ?? []), { afterLoss, atReturn }]);
      report(`${name}, ${afterLoss.toFixed(1)} s, and at its return ${atReturn.toFixed(1)} s`);
    }
    await load.bookUpTo(bookings);
    report(load.summary);

    const findings = await audit(gateways[0], load, { patience: PATIENCE, headers });
    const cancelled = new Set(load.cancelled);
    const scheduled = load.accepted.filter((id) => !cancelled.has(id));
    return { ...findings, faults: { ...findings.faults, ...(await auditStores(hosts, scheduled, report)) }, waits };
  });

/** Follows one booking after another for as long as `act` takes. */
async function longestWait(hosts: Hosts, load: Load, act: () => Promise<void>): Promise<number> {
  let [longest, over] = [0, false];
  async function probe() {
    for (; !over; await sleep(BETWEEN_PROBES)) {
      const began = performance.now();
      const id = await load.bookAndFollow();
      const waited = performance.now() - began;
      longest = Math.max(longest, waited);
      if (waited > CLIENT_TIMEOUT) void noteSteps(hosts, id, waited);
    }
  }
  await Promise.all([probe(), act().finally(() => (over = true))]);
  return longest / 1000;
}

/** Shows in the log where a slow booking spent its time. */
async function noteSteps({ gateways, headers, note }: Hosts, id: string, waited: number): Promise<void> {
  const ask = (url: string) => httpClient(url).get(`/api/deliveries/${id}/events`, headers);
  const began = Date.now() - waited;
  const { items = [] } = await Promise.any(gateways.map(ask)).catch(() => ({}));
  const steps = items.map(({ type, time }) => `${type} ${Math.round(Date.parse(time) - began)}`);
  note(`a booking took ${Math.round(waited)} ms: ${steps.join(', ')}`);
}

async function auditStores(hosts: Hosts, scheduled: string[], say: Say) {
  await hosts.whole();
  const storesOf = (service: string) => {
    const { active, standby } = hosts.copiesOf(service);
    return [active, standby].map(hosts.storeOf);
  };
  const witness = await settled(
    () => checkWitness(storesOf('witness')[0], hosts.callsFile, scheduled),
    ({ faults }) => faults.neverCalled.length === 0,
  );
  const unequal: string[] = [];
  let rows = 0;
  for (const service of COPIED) {
    const result = await settled(
      () => compareStores(...storesOf(service)),
      ({ unequal }) => unequal.length === 0,
    );
    unequal.push(...result.unequal.map((table) => `${service}: ${table}`));
    rows += result.rows;
  }
  say(`${rows} rows compared with the standbys; the witness made ${witness.calls} calls, and ${witness.repeats} again`);
  return { ...witness.faults, unequal };
}

/** A standby follows with a delay, so only what is still wrong after a while counts. */
async function settled<T>(look: () => T, isRight: (result: T) => boolean): Promise<T> {
  for (const end = Date.now() + PATIENCE / 2; Date.now() < end; await sleep(500)) {
    try {
      const result = look();
      if (isRight(result)) return result;
    } catch {
      // The files were copied in the middle of a write.
    }
  }
  return look();
}
