import { DEFAULT_NATS_PORT } from '../../../streams/topology.ts';
import { UserError } from '../../runtime/api/errors.ts';

const UNITS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** For a setting's reader: refuses the text, saying what it should have been. */
export function invalid(expected: string): never {
  throw new UserError(expected);
}

export function duration(text: string): number {
  const written = text.replace(/\s/g, '').toLowerCase();
  const parts = [...written.matchAll(/(\d+(?:\.\d+)?)(ms|s|m|h|d)/g)];
  const total = Math.round(parts.reduce((sum, [, amount, unit]) => sum + Number(amount) * (UNITS[unit ?? ''] ?? 0), 0));
  const whole = parts.map(([part]) => part).join('') === written;
  return whole && total > 0 && total < 9e12 ? total : invalid('a duration with a unit, like 500ms, 30s, 15m or 7d');
}

const durationBetween = (least: string, most: string) => (text: string) =>
  duration(text) >= duration(least) && duration(text) <= duration(most)
    ? duration(text)
    : invalid(`from ${least} to ${most}`);

export const integer = (least: number, most: number) => (text: string) =>
  /^\d+$/.test(text) && Number(text) >= least && Number(text) <= most
    ? Number(text)
    : invalid(`a whole number from ${least} to ${most}`);

const [ON, OFF] = [/^(1|true|on|yes)$/i, /^(0|false|off|no)$/i];
export const isOnOrOff = (text: string): boolean => ON.test(text) || OFF.test(text);
export const onOrOff = (text: string) => (isOnOrOff(text) ? ON.test(text) : invalid('true or false'));

const cell = (text: string) =>
  /^[a-z][a-z0-9-]{0,31}$/i.test(text) && !/^(quadrille|rpc)$/i.test(text)
    ? text.toLowerCase()
    : invalid('a name of letters, digits and "-" that is not the first word of a subject');

const level = (text: string) =>
  /^(debug|info|warn|error|silent)$/i.test(text) ? text.toLowerCase() : invalid('debug, info, warn, error or silent');

const BYTE_UNITS = ['', 'k', 'm', 'g', 't'];

/** Units are powers of 1024, as in nats-server's own settings. */
function size(text: string): number {
  const [, amount, unit = ''] = /^(\d+(?:\.\d+)?)\s*(?:([kmgt])i?)?b?$/.exec(text.toLowerCase()) ?? [];
  const bytes = Math.round(Number(amount) * 1024 ** BYTE_UNITS.indexOf(unit));
  return bytes >= 2 ** 20 && Number.isSafeInteger(bytes)
    ? bytes
    : invalid('a size of at least 1MB, like 500MB or 10GB');
}

const domain = (text: string) =>
  /^[\w-]{1,64}$/.test(text) ? text : invalid('a name of letters, digits, "-" and "_"');

const port = integer(0, 65_535);

export interface Setting {
  /** How the flag's value is shown. In brackets if it may be left out. */
  value: string;
  help: string;
  read(text: string): unknown;
  fallback?: string;
}

export type SettingTable = Readonly<Record<string, Setting>>;

/** Each setting is a flag and a variable: `logLevel` is `--log-level` and `QUADRILLE_LOG_LEVEL`. */
export const SETTINGS = {
  data: { value: '<dir>', read: String, fallback: './data', help: "the stores, and the private broker's" },
  host: { value: '<address>', read: String, fallback: '127.0.0.1', help: "the gateway's address" },
  port: { value: '<port>', read: port, fallback: '8080', help: "the gateway's port" },
  probePort: { value: '<port>', read: port, help: 'serve /healthz, /readyz and /metrics of a "run" process here' },
  natsPort: {
    value: '<port>',
    read: port,
    help: `the private broker's port, on loopback (default: ${DEFAULT_NATS_PORT})`,
  },
  ackWait: {
    value: '<time>',
    read: durationBetween('10ms', '1d'),
    fallback: '30s',
    help: 'when the broker redelivers',
  },
  blockTimeout: {
    value: '<time>',
    read: durationBetween('1s', '365d'),
    fallback: '20s',
    help: 'end a process that your own code has blocked for this long',
  },
  drainTimeout: {
    value: '<time>',
    read: durationBetween('1ms', '1d'),
    fallback: '30s',
    help: 'how long a stopping process waits for its running onAsync calls',
  },
  maxDeliver: { value: '<n>', read: integer(1, 1000), fallback: '8', help: 'attempts before a dead letter' },
  retention: {
    value: '<time>',
    read: durationBetween('100ms', '36500d'),
    help: 'how long events are kept (default: the last value given, or 7d)',
  },
  replicas: {
    value: '<n>',
    read: integer(1, 5),
    help: 'nodes of a cluster that keep each stream (default: the last value given, or 1; 3 with --failover)',
  },
  failover: { value: '[on]', read: onOrOff, help: 'replicate each store, so that a further copy can take over' },
  maxBytes: {
    value: '<size>',
    read: size,
    help: "each event stream's size limit (default: the last value given, or none)",
  },
  jsDomain: { value: '<name>', read: domain, help: 'the JetStream domain, when connected through a leaf node' },
  cell: { value: '<name>', read: cell, help: 'prefix streams and subjects, to share a cluster' },
  idle: {
    value: '<time>',
    read: (text: string) => (/^off$/i.test(text) ? undefined : duration(text)),
    help: 'stop a service idle for this long',
  },
  rateLimit: { value: '<n>', read: integer(1, 1e9), fallback: '20000', help: 'requests a second for each key' },
  logLevel: { value: '<level>', read: level, fallback: 'info', help: 'debug logs every event' },
} satisfies SettingTable;

export type ValuesOf<Table extends SettingTable> = {
  readonly [Name in keyof Table]:
    | ReturnType<Table[Name]['read']>
    | (Table[Name] extends { fallback: string } ? never : undefined);
};

export interface Settings extends ValuesOf<typeof SETTINGS> {
  /** `NATS_URL`. Absent if the data folder's private broker is to be used. */
  readonly natsUrl: string | undefined;
  /** The variables that these were read from, with the flags among them. A child process gets the same. */
  readonly env: NodeJS.ProcessEnv;
}

/** Where a program on the same machine reaches the gateway. */
export function localUrl({ host, port }: Pick<Settings, 'host' | 'port'>): string {
  const shown = host === '0.0.0.0' || host === '::' ? '127.0.0.1' : host;
  return `http://${shown.includes(':') ? `[${shown}]` : shown}:${port}`;
}

export const flagOf = (name: string): string => `--${name.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)}`;
export const variableOf = (name: string): string => `QUADRILLE_${name.replace(/[A-Z]/g, '_$&').toUpperCase()}`;

/** Reads one value, or explains in one line what it should have been. */
export function readFlag<T>(name: string, text: string, read: (text: string) => T): T {
  try {
    return read(text.trim());
  } catch (error) {
    throw new UserError(
      `${flagOf(name)} (${variableOf(name)}) must be ${(error as Error).message}, not ${JSON.stringify(text)}.`,
    );
  }
}

/** Reads each setting of a table from its variable, or else from its fallback. */
export function readTable<Table extends SettingTable>(table: Table, env: NodeJS.ProcessEnv): ValuesOf<Table> {
  const entries = Object.entries(table).map(([name, { read, fallback }]) => {
    const text = env[variableOf(name)]?.trim() || fallback;
    return [name, text === undefined ? undefined : readFlag(name, text, read)];
  });
  return Object.fromEntries(entries);
}

/** Reads the platform's settings and an application's. */
export const readSettings = (env: NodeJS.ProcessEnv, ofApp: SettingTable = {}): Settings => ({
  ...readTable({ ...SETTINGS, ...ofApp }, env),
  natsUrl: env.NATS_URL || undefined,
  env,
});

/** The environment in which each flag that was given has replaced its variable. */
export const withFlags = (env: NodeJS.ProcessEnv, flags: Record<string, unknown>): NodeJS.ProcessEnv => ({
  ...env,
  ...Object.fromEntries(
    Object.entries(flags).flatMap(([name, value]) => (value === undefined ? [] : [[variableOf(name), String(value)]])),
  ),
});

export const helpOf = ({ help, fallback }: Setting): string => (fallback ? `${help} (default: ${fallback})` : help);

/** The modules named with `--with`, or else in the environment. */
export const modulesFrom = (flags: string[] | undefined, { env }: Settings): string[] =>
  flags ?? env.QUADRILLE_WITH?.split(',').filter(Boolean) ?? [];
