import { z } from 'zod';
import { replaySubject } from '../../../streams/topology.ts';
import type { ServiceDescription } from '../../runtime/api/description.ts';
import type { Directory } from './directory.ts';
import { gatherEvidence, type Sighting } from './evidence.ts';
import { type Wait, wait, waitsIn } from './waits.ts';

const hop = z.lazy(() =>
  z.object({
    id: z.string(),
    type: z.string(),
    service: z.string().describe('Which emitted it'),
    time: z.string(),
    parentId: z.string().nullable().describe('Its cause, if that is among the hops'),
    depth: z.number().describe('0 for a hop with no parent'),
    sinceStartMs: z.number(),
    sinceParentMs: z.number().nullable(),
    sent: z.boolean().describe('False while it is only in the outbox'),
    foundIn: z.enum(['store', 'stream']),
    event: z.looseObject({ traceparent: z.string(), data: z.unknown() }).describe('The whole CloudEvent'),
  }),
);

export const trace = z.lazy(() =>
  z.object({
    id: z.string(),
    status: z.string().nullable().describe('What the application says of the key. Null if it says nothing'),
    summary: z.string().nullable().describe('The same, in a sentence'),
    hops: z.array(hop).describe('The causal tree, depth first: each hop is followed by those that it caused'),
    waits: z.array(wait).describe('What has yet to happen, and why. Faults come first'),
    partial: z.boolean(),
    unavailable: z.array(z.string()).describe('Services whose own records could not be read'),
  }),
);

export type Hop = z.infer<typeof hop>;
export type Trace = z.infer<typeof trace>;
export type { Wait };

/** What has been found out about a key. */
export interface Findings {
  key: string;
  /** Its events, oldest first. */
  sightings: Sighting[];
  /** The services whose own records could not be read. */
  unavailable: string[];
}

/** What an application adds to a trace. */
export interface Standing {
  status?: string;
  summary?: string;
  waits?: Wait[] | undefined;
}

export type Explain = (findings: Findings, directory: Directory) => Standing | Promise<Standing>;

/** Any key can be traced: its events as a causal tree, and what it is waiting for. */
export async function traceOf(
  directory: Directory,
  services: ServiceDescription[],
  key: string,
  explain?: Explain,
): Promise<Trace> {
  const evidence = await gatherEvidence(directory, services, key);
  const { unavailable } = evidence;
  // A request to replay a dead letter is the runtime's own message, and no event of the flow.
  const sightings = [...evidence.sightings.values()]
    .filter(({ event, service }) => event.type !== replaySubject(service))
    .sort((a, b) => timeOf(a) - timeOf(b));
  const [waits, standing = {}] = await Promise.all([
    waitsIn(directory, evidence),
    explain?.({ key, sightings, unavailable }, directory),
  ]);
  return {
    id: key,
    status: standing.status ?? null,
    summary: standing.summary ?? null,
    hops: treeOf(sightings),
    waits: [...waits, ...(standing.waits ?? [])],
    partial: unavailable.length > 0,
    unavailable,
  };
}

export const isEmpty = ({ status, hops, waits }: Trace): boolean => status === null && hops.length + waits.length === 0;

const timeOf = ({ event }: Sighting) => Date.parse(event.time);

function treeOf(sightings: Sighting[]): Hop[] {
  const ids = new Set(sightings.map(({ event }) => event.id));
  const start = Math.min(...sightings.map(timeOf));
  const branch = (sighting: Sighting, depth: number, parent?: Sighting): Hop[] => {
    const { event, service, sent, foundIn } = sighting;
    const times = {
      sinceStartMs: timeOf(sighting) - start,
      sinceParentMs: parent ? timeOf(sighting) - timeOf(parent) : null,
    };
    const place = { parentId: parent?.event.id ?? null, depth };
    const effects = sightings.filter((other) => other.event.causationid === event.id);
    return [
      {
        id: event.id,
        type: event.type,
        service,
        time: event.time,
        ...place,
        ...times,
        sent,
        foundIn,
        event: { ...event },
      },
      ...effects.flatMap((effect) => branch(effect, depth + 1, sighting)),
    ];
  };
  return sightings.filter(({ event }) => !ids.has(event.causationid)).flatMap((root) => branch(root, 0));
}
