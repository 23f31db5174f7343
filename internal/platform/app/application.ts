// An application is one value. The platform gets from it all that it knows of a particular flow.
import { assertFields, mistake } from '../../../streams/declaring.ts';
import type { Clock } from '../../runtime/api/clock.ts';
import type { Service } from '../../runtime/api/service.ts';
import type { Bus } from '../../runtime/bus/bus.ts';
import type { RouteTable } from '../../runtime/routing/table.ts';
import { SETTINGS, type Setting, type Settings, type SettingTable, type ValuesOf } from '../config/settings.ts';
import type { Api, Gateway } from '../http/gateway.ts';
import type { Directory } from '../inspect/directory.ts';
import type { Findings, Standing } from '../inspect/trace.ts';
import { asDeclared, withRoutes } from './routes.ts';

/** A service that is imported only by the process that runs it, and that may depend on settings. */
export interface LazyService<S> {
  readonly name: string;
  /** The flow works without it. No event is kept for it before it has run, and it may be retired. */
  readonly optional?: boolean;
  load(settings: S): Promise<Service> | Service;
}

/** What the application adds to the gateway. */
export interface GatewayExtension<S> {
  /** One of the application's services, which then runs in the gateway's process and can be called without the broker. */
  readonly service?: string;
  /** The NATS subjects that `open` answers on, for permissions and service discovery. */
  readonly calls?: readonly { subject: string; kind: 'command' | 'query' }[];
  open?(gateway: Gateway<S>): Promise<Api> | Api;
}

/** The plain NATS subjects that a client may use. */
export interface Subjects {
  readonly publishes: readonly string[];
  readonly subscribes: readonly string[];
}

/** A process that speaks plain NATS and has no store, such as a simulator of devices. */
export interface Worker<S> {
  readonly name: string;
  /** Whether `quadrille up` starts it. It does if this is absent. */
  isWanted?(settings: S): Promise<boolean> | boolean;
  load(): Promise<Subjects & { start(bus: Bus, clock: Clock, settings: S): RunningWorker }>;
}

export interface RunningWorker {
  stop(): void;
  /** Whether it has had nothing to do for this many milliseconds, so that `--idle` may stop it. */
  isIdle?(duration: number): boolean;
}

/** A command of the CLI. */
export interface AppCommand<S> {
  /** Its name and arguments, like `send [file]`. A second word, as in `stock add <item>`, makes the first a group. */
  readonly usage: string;
  readonly description: string;
  /** Each flag, like `--limit <n>`, with its help. */
  readonly flags?: Readonly<Record<string, string>>;
  run(args: string[], flags: Record<string, string | boolean | undefined>, settings: S): Promise<void> | void;
}

/** Outside clients that get a NATS user each from `quadrille permissions --NAME ID`. */
export interface ClientKind {
  readonly name: string;
  user(id: string): Promise<Subjects & { name: string }> | (Subjects & { name: string });
}

export interface Application<Table extends SettingTable = SettingTable, S = Settings & ValuesOf<Table>> {
  readonly name: string;
  readonly summary?: string;
  readonly services: readonly (Service | LazyService<S>)[];
  /** HTTP routes to commands, queries and external events, like `{ 'POST /orders': placeOrder }`. */
  readonly routes?: RouteTable;
  /** Each becomes a flag and a variable, like the platform's own. */
  readonly settings?: Table;
  readonly gateway?: GatewayExtension<S>;
  /** A module of further views for the console. */
  readonly console?: URL;
  readonly workers?: readonly Worker<S>[];
  readonly commands?: readonly AppCommand<S>[];
  readonly clients?: readonly ClientKind[];
  /** First words of subjects that the application uses for plain messages, so that no stream may take them. */
  readonly plainSubjects?: readonly string[];
  /** Run by `quadrille check`. Throws a `UserError` if a setting, or a file that it names, has a mistake. */
  check?(settings: S): Promise<void> | void;
  /** What a trace says of a key beyond its events: its status, and waits that no timer or consumer shows. */
  explain?(findings: Findings, directory: Directory): Promise<Standing> | Standing;
  /** What `quadrille up` prints when it is ready: rows for its table of addresses, and lines after that. */
  greet?(url: string, settings: S): Promise<Greeting> | Greeting;
}

export interface Greeting {
  readonly rows?: Readonly<Record<string, string>>;
  readonly lines?: readonly string[];
}

/** The platform's view of an application, which knows nothing of the types of its own settings. */
export type App = Application<SettingTable, Settings>;

/** The settings of one invocation, with the application that it works on. */
export interface AppSettings extends Settings {
  readonly app: App;
  /** The module that `--app` names. Absent for the default application. */
  readonly appModule?: string | undefined;
  readonly defaultApp: App;
}

/** Names of the platform's own files and connections. */
export const RESERVED_NAMES = ['gateway', 'keys', 'cli', 'up'];

const NAME = /^[a-z][a-z0-9-]{0,39}$/;
const FIELDS =
  'name summary services routes settings gateway console workers commands clients plainSubjects check explain greet';

export function defineApp<Table extends SettingTable = Record<never, never>>(given: Application<Table>): App {
  if (typeof given !== 'object' || given === null) mistake('defineApp takes one object: { name, services }');
  const app = asDeclared(given);
  const { name, services, workers = [], gateway, settings = {} } = app;
  if (typeof name !== 'string' || !NAME.test(name)) {
    mistake(
      `${JSON.stringify(name)} is not an application name: use up to 40 of a-z, 0-9 and "-", starting with a letter`,
    );
  }
  assertFields(name, app, FIELDS.split(' '));
  if (!Array.isArray(services) || services.length === 0 || !services.every((it) => it?.handlers ?? it?.load)) {
    mistake(`${name}: services must be a list of what defineService returns`);
  }
  const names = [...services, ...workers].map((part) => part.name);
  for (const [i, taken] of names.entries()) {
    if (RESERVED_NAMES.includes(taken)) mistake(`${name}: the name "${taken}" is Quadrille's own`);
    if (names.indexOf(taken) < i) mistake(`${name} has two services named ${taken}`);
  }
  if (gateway?.service !== undefined && !services.some((service) => service.name === gateway.service)) {
    mistake(`${name}: gateway.service must name one of its services`);
  }
  if (app.console !== undefined && !(app.console instanceof URL)) {
    mistake(`${name}: console must be a URL, like new URL('./views.js', import.meta.url)`);
  }
  const clash = Object.keys(settings).find(
    (setting) => ['app', 'env', 'natsUrl'].includes(setting) || Object.hasOwn(SETTINGS, setting),
  );
  if (clash) mistake(`${name}: the setting "${clash}" is Quadrille's own`);
  for (const [setting, { value, read, fallback = '' }] of Object.entries<Setting>(settings)) {
    if (typeof value === 'string' && typeof read === 'function' && typeof fallback === 'string') continue;
    mistake(`${name}: write the setting ${setting} like { value: '<time>', read: duration, fallback: '1m', help }`);
  }
  // The platform reads this table and passes the values back, so the types that are dropped here still hold.
  return withRoutes(app) as unknown as App;
}

/** The gateway's process may run a service, and then either name means that service. */
export const serviceBehind = ({ gateway }: App, name: string): string =>
  name === 'gateway' ? (gateway?.service ?? name) : name;

/** The services without which the flow does not work. */
export const requiredServices = ({ services }: App): string[] =>
  services.filter((service) => !('optional' in service && service.optional)).map(({ name }) => name);

export const isServiceOf = ({ services }: App, name: string): boolean => services.some((it) => it.name === name);
