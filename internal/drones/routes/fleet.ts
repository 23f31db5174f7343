import { z } from 'zod';
import { HttpProblem, route } from '../../platform/index.ts';
import { changesBetween } from '../services/drone/fleet/changes.ts';
import { fleetFile, MAX_FLEET_BYTES } from '../services/drone/fleet/fleet.ts';
import { versionOf } from '../services/drone/fleet/intake.ts';
import { impact } from '../services/drone/scheduling/impact.ts';
import type { ApiContext } from './context.ts';
import { dryRunQuery } from './dry-run.ts';
import { isFleetChanged, readFleet, replaceFleet } from './fleet-calls.ts';

/** A proxy that compresses may have marked the tag as weak. */
const versionsIn = (ifMatch: string | undefined) =>
  ifMatch === undefined || ifMatch === '*' ? undefined : ifMatch.split(',').map((tag) => tag.replace(/W\/|["\s]/g, ''));

const names = z.array(z.string());

const fleetAnswer = impact.extend({
  dryRun: z.boolean(),
  changes: z
    .record(z.string(), z.object({ added: names, changed: names, removed: names }))
    .optional()
    .describe('Of a dry run: for each part of the fleet that would differ, the entries that would'),
  etag: z.string().optional().describe('Of a dry run: the fleet that it was tried on. Send it as If-Match to apply it'),
});

export type FleetAnswer = z.infer<typeof fleetAnswer>;

export const fleetRoutes = ({ directory }: ApiContext) => [
  route({
    method: 'GET',
    path: '/api/fleet',
    summary: 'The fleet in use, as a fleet file, and whether it is the demo',
    audience: 'operator',
    answer: z.looseObject({ demo: z.boolean() }),
    answerHeaders: { ETag: "The fleet's version, for If-Match" },
    async handle({ reply }) {
      const { demo, fleet, version } = await readFleet(directory);
      reply.header('etag', `"${version}"`);
      return { demo, ...fleet };
    },
  }),
  route({
    method: 'PUT',
    path: '/api/fleet',
    summary: 'Replace the fleet while it runs, and move the bookings that no longer fit',
    audience: 'operator',
    headers: { 'If-Match': 'The ETag of the fleet as you read it. If it has changed since, the answer is 412' },
    query: dryRunQuery,
    body: fleetFile,
    bodyLimit: MAX_FLEET_BYTES,
    answer: fleetAnswer,
    answerHeaders: { ETag: "The new fleet's version, unless it was a dry run" },
    statuses: { 409: 'The drone service restarted during the change', 412: 'The fleet has changed since it was read' },
    async handle({ body, query: { dryRun }, header, reply }) {
      const running = dryRun ? await readFleet(directory) : undefined;
      const replaces = versionsIn(header('If-Match')) ?? (running && [running.version]);
      const result = await replaceFleet(directory, body, { dryRun, replaces }).catch((error) => {
        throw isFleetChanged(error) ? new HttpProblem(412, `${error.message}; read it again`) : error;
      });
      if (running)
        return { dryRun, ...result, changes: changesBetween(running.fleet, body), etag: `"${running.version}"` };
      reply.header('etag', `"${versionOf(body)}"`);
      return { dryRun, ...result };
    },
  }),
];
