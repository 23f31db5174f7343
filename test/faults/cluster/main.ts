// Usage: node --import tsx test/faults/cluster/main.ts [--rate 100] [--namespaces]
// Fails the nodes of a cluster under load, then audits. --namespaces needs Linux, root and iproute2.
import { parseArgs } from 'node:util';
import { printTable } from '../../bench/report.ts';
import { Sandbox } from '../../bench/sandbox.ts';
import { SERVICES } from '../../support/system.ts';
import { failover } from './failover.ts';
import { enterNamespaces, loopback } from './network.ts';
import { NODES } from './nodes.ts';

const { values: flags } = parseArgs({
  options: { rate: { type: 'string', default: '100' }, namespaces: { type: 'boolean' } },
});
const network = flags.namespaces ? await enterNamespaces([...NODES, ...SERVICES]) : loopback;
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => Sandbox.closeAll().then(() => process.exit(1)));

const { accepted, statuses, complaints, pauses } = await failover({
  network,
  perSecond: Number(flags.rate),
  say: console.error,
});
const rows = pauses.map(({ name, ms }) => [name, ms / 1000]);
printTable('The longest that a booking waited', ['Fault', 'Seconds'], rows);
console.log(`\n${accepted} requests were accepted: ${JSON.stringify(statuses)}`);
console.log(`The longest pause was ${(Math.max(...pauses.map(({ ms }) => ms)) / 1000).toFixed(1)} s.`);
console.log(complaints.join('\n') || 'Nothing was lost or doubled.');
process.exit(complaints.length > 0 ? 1 : 0);
