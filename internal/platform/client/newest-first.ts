import { streamOf } from '../../../streams/topology.ts';
import type { Bus, Stored } from '../../runtime/bus/bus.ts';

const READS_AT_ONCE = 32;
const LONGEST_RANGE = 256;

/**
 * Gives the stored messages on a subject that lie after a place in the stream, in batches from the newest back. It only
 * reads single messages, so it leaves nothing on the broker and needs no right to make consumers.
 */
export async function* newestFirst(bus: Bus, subject: string, after: number): AsyncGenerator<Stored[]> {
  const stream = streamOf(subject);
  const [first, last] = await Promise.all([bus.read(stream, after + 1, subject), bus.readLast(stream, subject)]);
  if (!first || !last) return;

  async function range(from: number, through: number): Promise<Stored[]> {
    const found: Stored[] = [];
    for (let seq = from; seq <= through; ) {
      const stored = await bus.read(stream, seq, subject);
      if (!stored || stored.seq > through) break;
      found.unshift(stored);
      seq = stored.seq + 1;
    }
    return found;
  }

  for (let top = last.seq, length = 1; top >= first.seq; length = Math.min(2 * length, LONGEST_RANGE)) {
    const ends = Array.from({ length: READS_AT_ONCE }, (_, i) => top - i * length);
    yield (await Promise.all(ends.map((end) => range(Math.max(end - length + 1, first.seq), end)))).flat();
    top -= READS_AT_ONCE * length;
  }
}
