// Usage: make chaos ARGS="[--failover] [--bookings 50000] [--faults 100] [--seed N] [--log FILE]"
// --failover needs Linux, root and iproute2. With it, --only PATTERN keeps the kinds of fault that match.
import { randomInt } from 'node:crypto';
import { parseArgs } from 'node:util';
import { integer } from '../../../internal/platform/config/settings.ts';
import { median, printTable } from '../../bench/report.ts';
import { Sandbox } from '../../bench/sandbox.ts';
import { enterNamespaces } from '../cluster/network.ts';
import { complaints } from './audit.ts';
import { chaos } from './chaos.ts';
import { failoverChaos } from './failover/chaos.ts';
import { planHostFaults } from './failover/faults.ts';
import { PROCESSES } from './failover/hosts.ts';
import { planFaults } from './faults.ts';

const { values: flags } = parseArgs({
  options: {
    failover: { type: 'boolean' },
    bookings: { type: 'string', default: '50000' },
    faults: { type: 'string', default: '100' },
    seed: { type: 'string', default: String(randomInt(1e6)) },
    only: { type: 'string', default: '' },
    log: { type: 'string' },
  },
});
const [bookings, faults, seed] = [flags.bookings, flags.faults, flags.seed].map(integer(0, 1e9));
const say = (line: string) => console.log(`${process.uptime().toFixed(1).padStart(6)} s  ${line}`);

const options = { say, logFile: flags.log };

async function onThreeHosts(network) {
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => Sandbox.closeAll().then(() => process.exit(1)));
  const { waits, ...findings } = await failoverChaos(
    network,
    bookings,
    planHostFaults(seed, faults, new RegExp(flags.only)),
    options,
  );
  const summed = (seconds: number[]) => [median(seconds), Math.max(...seconds)];
  const rows = [...waits].map(([kind, all]) => [
    kind,
    all.length,
    ...summed(all.map(({ afterLoss }) => afterLoss)),
    ...summed(all.map(({ atReturn }) => atReturn)),
  ]);
  const columns = ['Fault', 'Times', 'Median', 'Longest', 'Median at its return', 'Longest'];
  printTable('Seconds until bookings moved again', columns, rows.sort());
  console.log();
  return findings;
}

const network = flags.failover && (await enterNamespaces(PROCESSES));
say(`${bookings} bookings and ${faults} faults, seed ${seed}`);
const findings = await (network ? onThreeHosts(network) : chaos(bookings, planFaults(seed, faults), options));
const counts = (entries) => entries.map(([name, count]) => `${count} ${name}`).join(', ');
say(counts(Object.entries(findings.statuses)));
say(counts(Object.entries(findings.faults).map(([kind, found]) => [kind, found.length])));

// The fleet can serve every request, so a failed booking is a fault too.
const failed = Object.keys(findings.statuses).filter((status) => status.startsWith('failed'));
const problems = [...complaints(findings), ...failed];
console.log(problems.length === 0 ? 'PASS' : `FAIL with seed ${seed}:\n${problems.join('\n')}`);
process.exit(problems.length === 0 ? 0 : 1);
