// How a new fleet reaches the running service. One with detailed zones is too large for one message, so it comes in parts.
import { createHash } from 'node:crypto';
import { command, Rejection, z } from '../../../../runtime/index.ts';
import { Airspace } from './airspace/airspace.ts';
import { type Fleet, fleetFile, MAX_FLEET_BYTES } from './fleet.ts';

const MAX_UPLOADS = 8;

export const fleetChange = z.object({
  fleet: fleetFile.optional(),
  /** In place of `fleet`: the id under which its JSON was staged. */
  upload: z.string().optional(),
  /** The versions that the sender is willing to replace. Absent: any. */
  replaces: z.array(z.string()).optional(),
  dryRun: z.boolean().default(false),
});

const part = z.object({ upload: z.string().max(64), offset: z.number(), text: z.string() });

/** Equal fleets have the same version. */
export const versionOf = (fleet: Fleet | undefined): string =>
  createHash('sha256')
    .update(JSON.stringify(fleet ?? null))
    .digest('hex')
    .slice(0, 20);

const interrupted = () => new Rejection('the upload of the fleet was interrupted; send it again', { code: 'conflict' });

export class FleetIntake {
  /** In memory only: a sender whose parts were lost in a restart is told so. */
  readonly #uploads = new Map<string, string>();
  #fileProblem: string | undefined;

  /** Takes the reason why the fleet file was passed over at this start, if it was. */
  constructor(fileProblem?: string) {
    this.#fileProblem = fileProblem;
  }

  readonly stage = command('stageFleet', part, {}, ({ upload, offset, text }) => {
    const before = this.#uploads.get(upload) ?? '';
    if (before.length < offset) throw interrupted();
    if (offset + text.length > MAX_FLEET_BYTES) throw new Rejection(`the fleet is over ${MAX_FLEET_BYTES} bytes`);
    this.#uploads.set(upload, before.slice(0, offset) + text);
    for (const abandoned of [...this.#uploads.keys()].slice(0, -MAX_UPLOADS)) this.#uploads.delete(abandoned);
  });

  /** The fleet to change to, which is sure to load. Refuses if the current one is not what the sender had seen. */
  take(change: z.infer<typeof fleetChange>, current: Fleet | undefined): Fleet {
    const fleet = change.fleet ?? this.#staged(change.upload);
    if (change.replaces && !change.replaces.includes(versionOf(current))) {
      throw new Rejection('the fleet has changed since it was read', { code: 'fleet_changed' });
    }
    Airspace.of(fleet);
    if (!change.dryRun) this.#fileProblem = undefined;
    return fleet;
  }

  /** For `status`, until a good fleet is given. */
  attention(): string[] {
    return this.#fileProblem === undefined ? [] : [this.#fileProblem];
  }

  #staged(upload: string | undefined): Fleet {
    if (upload === undefined) throw new Rejection('fleet: is required', { field: 'fleet' });
    const text = this.#uploads.get(upload);
    if (text === undefined) throw interrupted();
    this.#uploads.delete(upload);
    try {
      return fleetFile.parse(JSON.parse(text));
    } catch {
      throw new Rejection('what was uploaded is not a fleet that this version of the drone service can read');
    }
  }
}
