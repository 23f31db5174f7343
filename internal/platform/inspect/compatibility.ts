// Whether each reader can read what each emitter of its events sends, and whether a deploy keeps their keys.
import type { EventDescription, ServiceDescription } from '../../runtime/api/description.ts';
import type { Finding } from './finding.ts';
import { hasSchema, hears, ownName, unique, waitsFor } from './graph.ts';
import { mismatchesBetween } from './schema-comparison.ts';

/** One service's idea of an event. */
interface Party {
  service: ServiceDescription;
  event: EventDescription;
}

/**
 * Compares the `services` with each other. `running` are the registered services that some of them will take over from.
 * Those are compared with the `services` too, because a deploy is not instant and leaves their events in the stream.
 */
export function checkSchemas(services: ServiceDescription[], running: ServiceDescription[] = []): Finding[] {
  const nameOf = ({ service }: Party) => (running.includes(service) ? 'the running ' : '') + ownName(service);
  const findings = new Map<string, Finding>();
  function compare(emitters: ServiceDescription[], readers: ServiceDescription[]): void {
    for (const emitter of emitters.flatMap(emittedBy)) {
      const { type, version } = emitter.event;
      for (const reader of readers.flatMap((service) => readingIn(service, type))) {
        // A service stops before its next version starts.
        if (running.includes(reader.service) && reader.service.name === emitter.service.name) continue;
        const successor = services
          .filter(({ name }) => name === reader.service.name)
          .flatMap((it) => readingIn(it, type));
        const awaitsDeploy = version > reader.event.version && successor.some(({ event }) => event.version >= version);
        for (const { about, message, uncertain } of objections(emitter, reader, nameOf)) {
          const key = [emitter.service.name, reader.service.name, type, about].join('\n');
          const severity = uncertain || awaitsDeploy ? 'warning' : undefined;
          const finding = { rule: 'incompatible-schema', service: ownName(reader.service), trigger: type, message };
          if (!findings.has(key)) findings.set(key, { ...finding, ...(severity && { severity }) });
        }
      }
    }
  }
  compare(services, services);
  compare(services, running);
  compare(running, services);
  return [...findings.values(), ...services.flatMap((service) => changedKeys(service, running))];
}

/**
 * Traces, gates and erasure find an event by its key, and events that are already stored keep the key that they had. A
 * new version may only have renamed the field, and an event without a key may have had the same one from its cause.
 */
function changedKeys(service: ServiceDescription, running: ServiceDescription[]): Finding[] {
  const predecessor = running.find(({ name }) => name === service.name);
  if (!predecessor) return [];
  const keyOf = ({ key }: EventDescription) => (key ? `the key "${key}"` : 'no key');
  return service.events.flatMap((event): Finding[] => {
    const before = predecessor.events.find(({ type }) => type === event.type);
    if (before?.key === undefined || before.key === event.key || before.opaque || event.opaque) return [];
    const change = `${ownName(service)} gives it ${keyOf(event)}, and the running ${ownName(predecessor)} ${keyOf(before)}.`;
    const message = `${change} Unless the value is the same, traces, gates and erasure will miss earlier events.`;
    const isCertain = before.key && event.key && before.version === event.version;
    const finding = { rule: 'changed-key', service: ownName(service), trigger: event.type, message };
    return [isCertain ? finding : { ...finding, severity: 'warning' }];
  });
}

const emittedBy = (service: ServiceDescription): Party[] =>
  unique(service.handlers.flatMap(({ emits }) => emits)).flatMap((type) => partyTo(service, type));

const readingIn = (service: ServiceDescription, type: string): Party[] =>
  unique(service.handlers.flatMap((it) => (hears(it, type) ? it.trigger : waitsFor(it, type) ? type : []))).flatMap(
    (declared) => partyTo(service, declared),
  );

/** An ambassador passes data on unread, so nothing is known of it. Before format 3 only its empty schema shows that. */
const partyTo = (service: ServiceDescription, type: string): Party[] =>
  service.events
    .filter((event) => event.type === type && !event.opaque && (event.upgrades !== undefined || hasSchema(event)))
    .map((event) => ({ service, event }));

function objections(emitter: Party, reader: Party, nameOf: (party: Party) => string) {
  const [from, to] = [emitter.event.version, reader.event.version];
  const [sender, receiver] = [nameOf(emitter), nameOf(reader)];
  if (from > to) {
    const message = `${sender} emits version ${from}, and ${receiver} reads up to version ${to}. Upgrade the reader first.`;
    return [{ about: 'version', message, uncertain: false }];
  }
  // What an upgrade returns cannot be known without running it.
  const isUpgraded = from < to && (reader.event.upgrades?.some((version) => version >= from) ?? true);
  if (isUpgraded || !hasSchema(emitter.event)) return [];
  return mismatchesBetween(emitter.event.schema, reader.event.schema).map(({ field, sent, wanted, uncertain }) => ({
    about: `${field} ${sent} ${wanted}`,
    message: `${field || 'the data'}: ${sender} may send ${sent}, and ${receiver} expects ${wanted}.`,
    uncertain,
  }));
}
