import { repoPath } from '../../support/node.ts';
import { bookByHttp } from './booking.ts';
import { compared, type Scenario, smallAndLarge } from './pace.ts';

/** The same bookings with no gate, and then with one that approves each at once. */
export const gated: Scenario = async (rig) => {
  const book = (operation: string) => smallAndLarge(rig, operation, (size) => bookByHttp(rig, size));
  const plain = await book('Book with no gate');
  rig.start('approver', ['run', repoPath('test/bench/wide/gate.mjs')]);
  const health = async () => (await rig.get('/api/status')).services.find(({ name }) => name === 'approver');
  await rig.sandbox.until('the gate to start', async () => (await health()).consumers.length > 0);
  await bookByHttp(rig, { count: 500, width: 64 });
  const row = await book('Book through a gate, × no gate');
  await rig.sandbox.stop('approver');
  await rig.cli('retire', 'approver');
  return [plain, compared(row, plain)];
};
