import { Field, type Submission, send, type Values } from '../../../console/index.ts';
import type { FleetAnswer } from '../../routes/fleet.ts';
import { describeChanges } from '../../services/drone/fleet/change-summary.ts';
import { readFleet } from '../fleet-data.ts';
import { orInDoubt, refusal } from '../requests.ts';
import { type Preview, PreviewedChange } from './previewed.tsx';

const MAX_FILE_MIB = 64;

/** Windows PowerShell writes UTF-16, always after a byte order mark. */
async function jsonIn(file: File): Promise<Record<string, unknown>> {
  if (file.size > MAX_FILE_MIB * 2 ** 20) throw refusal(`the file is over ${MAX_FILE_MIB} MiB`, 'file');
  const bytes = new Uint8Array(await file.arrayBuffer());
  const encoding = bytes[0] === 0xff ? 'utf-16le' : bytes[0] === 0xfe ? 'utf-16be' : 'utf-8';
  try {
    return Object(JSON.parse(new TextDecoder(encoding, { fatal: true }).decode(bytes)));
  } catch (error) {
    const advice = 'For CSV tables, use "quadrille fleet import"';
    throw refusal(`the file is not JSON in UTF-8 (${(error as Error).message}). ${advice}`, 'file');
  }
}

function Changes({ of = {} }: { of: FleetAnswer['changes'] }) {
  const lines = describeChanges(of);
  return (
    <ul>
      {(lines.length > 0 ? lines : ['The fleet already has these entries.']).map((line) => (
        <li key={line}>{line}</li>
      ))}
    </ul>
  );
}

async function preview(_: Values, { data }: Submission): Promise<Preview> {
  const content = await jsonIn(data.get('file') as File);
  const isZones = 'features' in content || 'type' in content;
  const fleet = isZones ? { ...(await readFleet()), zones: content } : content;
  const impact = await send<FleetAnswer>('PUT', 'fleet?dryRun=true', fleet);
  const put = (dryRun: boolean) =>
    send<FleetAnswer>('PUT', `fleet?dryRun=${dryRun}`, fleet, { 'if-match': impact.etag });
  return {
    impact,
    summary: <Changes of={impact.changes} />,
    send: (dryRun) => (dryRun ? put(true) : orInDoubt('the change', put(false))),
  };
}

export const ChangeFleet = () => (
  <PreviewedChange
    icon="replay"
    label="Change the fleet"
    title="Change the fleet"
    confirm="Apply it"
    done="The fleet is changed."
    preview={preview}
  >
    <p class="muted">
      A fleet file replaces the whole fleet, and a GeoJSON or ED-318 file replaces all the zones. To get the current
      fleet file, run <code>quadrille fleet export</code>.
    </p>
    <Field label="File" name="file" type="file" required />
  </PreviewedChange>
);
