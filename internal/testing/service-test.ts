import { deepStrictEqual, match } from 'node:assert';
import type { DataOf, EventType } from '../../streams/event.ts';
import type { Reader } from '../runtime/api/context.ts';
import type { CallOptions } from '../runtime/processing/calls.ts';
import { type ServiceSource, serviceFrom } from './process.ts';
import { type Attributes, type Call, type Simulation, type SimulationOptions, simulate } from './simulation.ts';

type Some<Data> = Data extends readonly unknown[] | Date ? Data : { [Field in keyof Data]?: Some<Data[Field]> };

/** An event type, alone or with those of its fields that matter. */
type Expected = EventType | readonly [EventType, unknown];
type Checked<One> = One extends readonly [infer Event, unknown] ? readonly [Event, Some<DataOf<Event>>] : One;

/** Starts one service on the real runtime, for a given/when/then test. */
export async function testService(service: ServiceSource, options?: Pick<SimulationOptions, 'start'>) {
  return new ServiceTest(serviceFrom(service).name, await simulate([service], options));
}

export class ServiceTest {
  /** For whatever else a test needs: the time, a restart, a call by subject. */
  readonly simulation: Simulation;
  readonly #name: string;
  readonly #lettersSeen = new Set<string>();
  #eventsSeen = 0;

  constructor(name: string, simulation: Simulation) {
    this.simulation = simulation;
    this.#name = name;
  }

  get db(): Reader {
    return this.simulation.db(this.#name);
  }

  /** The service has already handled this. What it emitted then is left out of the next `thenEmitted`. */
  async given<Event extends EventType>(event: Event, data: DataOf<Event>, attributes?: Attributes): Promise<void> {
    await this.when(event, data, attributes);
    this.#forget();
  }

  async when<Event extends EventType>(event: Event, data: DataOf<Event>, attributes?: Attributes): Promise<void> {
    this.simulation.publish(event, data, attributes);
    await this.simulation.settle();
  }

  async whenTimePasses(milliseconds: number): Promise<void> {
    await this.simulation.advance(milliseconds);
    await this.simulation.settle();
  }

  /** Gives the answer of a command or a query, or throws its `Rejection`. */
  async call<Input, Result>(call: Call<Input, Result>, input: Input, options?: CallOptions): Promise<Result> {
    const result = await this.simulation.call(this.#name, call, input, options);
    await this.simulation.settle();
    return result;
  }

  /** Since the last `given` or `then`, it has emitted exactly these, in this order, and has made no dead letter. */
  thenEmitted<const All extends readonly Expected[]>(...expected: { [I in keyof All]: Checked<All[I]> }): void {
    const wanted = (expected as readonly Expected[]).map((one) =>
      'type' in one ? [one.type, {}] : [one[0].type, one[1]],
    );
    const found = this.#forget().map(({ type, data }, i) => [type, narrowed(data, wanted[i]?.[1] ?? {})]);
    deepStrictEqual(found, wanted);
  }

  /** Since the last `given` or `then`, it has made one dead letter, for this reason. */
  thenDeadLettered(reason: RegExp): void {
    const reasons = this.#newReasons();
    deepStrictEqual(reasons.length, 1, `expected one dead letter, and found ${JSON.stringify(reasons)}`);
    match(reasons[0] ?? '', reason);
  }

  #forget() {
    const [reason] = this.#newReasons();
    if (reason !== undefined) throw new Error(`${this.#name} made a dead letter: ${reason}`);
    const events = this.simulation.events.slice(this.#eventsSeen);
    this.#eventsSeen += events.length;
    return events;
  }

  #newReasons(): string[] {
    const letters = this.simulation.deadLetters.filter(({ id }) => !this.#lettersSeen.has(id));
    for (const { id } of letters) this.#lettersSeen.add(id);
    return letters.map(({ reason }) => reason);
  }
}

const hasFields = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** Anything else in a pattern, such as a Date or a Set, is compared whole. */
const isPlain = (value: unknown): value is Record<string, unknown> =>
  hasFields(value) && [Object.prototype, null].includes(Object.getPrototypeOf(value));

/** Only the fields that the pattern names, so that a failed comparison shows nothing else. */
function narrowed(value: unknown, pattern: unknown): unknown {
  if (!isPlain(pattern)) return value;
  if (!hasFields(value)) return Object.keys(pattern).length === 0 ? pattern : value;
  return Object.fromEntries(Object.entries(pattern).map(([field, inner]) => [field, narrowed(value[field], inner)]));
}
