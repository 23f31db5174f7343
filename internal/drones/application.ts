// Drone delivery, as one value. Each part is imported when it is needed, so a process loads only what it runs.
import { defineApp, localUrl } from '../platform/app/index.ts';
import { GET_SUBJECT, SUBMIT_SUBJECT } from './routes/subjects.ts';
import { SETTINGS } from './settings.ts';

export const droneDelivery = defineApp({
  name: 'drones',
  summary: 'Drone-delivery booking and dispatch as a choreography.',
  settings: SETTINGS,

  services: [
    { name: 'ingestion', load: async () => (await import('./services/ingestion/service.ts')).ingestionService },
    { name: 'package', load: async () => (await import('./services/package/service.ts')).packageService },
    {
      name: 'drone',
      async load(settings) {
        const { note, ...fleet } =
          settings.fleet === undefined ? {} : (await import('./fleet-setup.ts')).fleetAtStart(settings.fleet, settings);
        const { droneService } = await import('./services/drone/service.ts');
        const service = droneService({ ...fleet, fleetEditedAt: note?.editedAt, droneSilence: settings.droneSilence });
        // Commands like `check` load the service too, and must not count as a start.
        return { ...service, onCopyStart: () => note?.save() };
      },
    },
    {
      name: 'delivery',
      async load(settings) {
        // With port 0, only the gateway learns its address.
        const publicUrl = settings.publicUrl ?? (settings.port === 0 ? undefined : localUrl(settings));
        return (await import('./services/delivery/service.ts')).deliveryService({ ...settings, publicUrl });
      },
    },
    {
      name: 'notifier',
      optional: true,
      load: async (settings) => (await import('./services/notifier/service.ts')).notifierService(settings),
    },
  ],

  gateway: {
    service: 'ingestion',
    calls: [
      { subject: SUBMIT_SUBJECT, kind: 'command' },
      { subject: GET_SUBJECT, kind: 'query' },
    ],
    open: async (gateway) => (await import('./routes/api.ts')).openApi(gateway),
  },

  console: new URL('./console/views.js', import.meta.url),

  plainSubjects: ['drone'],
  clients: [{ name: 'drone', user: async (id) => (await import('./simulator/subjects.ts')).droneUser(id) }],
  workers: [
    {
      name: 'simulator',
      isWanted: async (settings) => (await import('./fleet-setup.ts')).isSimulated(settings),
      load: async () => (await import('./simulator/worker.ts')).simulatorWorker,
    },
  ],

  commands: [
    {
      usage: 'send [file]',
      description: 'book a delivery from a JSON file, or - for standard input, or a sample, and show each hop',
      flags: { '--follow': 'go on until the delivery has been flown', '--json': 'print each event as a line of JSON' },
      run: async ([file], flags, settings) => (await import('./send.ts')).send(file, flags, settings),
    },
    {
      usage: 'fleet import <file...>',
      description: 'change the running fleet, from a fleet file, CSV tables, or zones in GeoJSON or ED-318',
      flags: {
        '--dry-run': 'only tell what would change',
        '--time-zone <name>': "set the fleet's time zone, like Europe/Paris",
        '--remove-zones': 'let it remove the no-fly zones that the files lack',
        '--json': 'print the result as JSON',
      },
      run: async (files, flags, settings) =>
        (await import('./fleet-files/import.ts')).importFleet(files, flags, settings),
    },
    {
      usage: 'fleet export',
      description: 'print the running fleet as a fleet file',
      run: async (_args, _flags, settings) => (await import('./fleet-files/export.ts')).exportFleet(settings),
    },
  ],
  async check({ fleet }) {
    if (fleet !== undefined) (await import('./fleet-setup.ts')).readFleetFile(fleet);
  },
  explain: async (findings, directory) => (await import('./routes/explain.ts')).explainDelivery(findings, directory),
  greet: async (url, settings) => (await import('./fleet-setup.ts')).greeting(url, settings),
});
