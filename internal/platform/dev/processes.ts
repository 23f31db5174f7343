import { isAbsolute, relative } from 'node:path';
import { messageOf } from '../../runtime/api/errors.ts';
import { print } from '../config/terminal.ts';
import { Child } from '../supervisor/child.ts';
import type { Supervisor } from '../supervisor/supervise.ts';
import type { Plan } from './plan.ts';
import { complain } from './problems.ts';

const EDITED_MIGRATION = /service migration .* has been edited since it ran|newer version \(service format/;

type State = 'starting' | 'ready' | 'refused';

/** The processes of `quadrille dev`. One that refuses to start stays stopped until the next plan. */
export class Processes {
  readonly #script: string;
  readonly #supervisor: Supervisor;
  readonly #data: string;
  readonly #all = new Map<string, { child: Child; state: State }>();
  /** Those that have become ready since all last were. */
  readonly #started = new Set<string>();
  #url: string | undefined;
  #greetedAt: string | undefined;
  #stopped = false;

  constructor(script: string, supervisor: Supervisor, data: string) {
    this.#script = script;
    this.#supervisor = supervisor;
    this.#data = data;
  }

  /** Starts, stops and restarts processes to match the plan. It does not wait until they are ready. */
  async follow(plan: Plan, changed: ReadonlySet<string>): Promise<void> {
    const isCurrent = (name: string, files: string[]) =>
      (this.#all.get(name)?.state ?? 'refused') !== 'refused' && !files.some((file) => changed.has(file));
    const due = plan.filter(({ name, files }) => !isCurrent(name, files)).map(({ name }) => name);
    const removed = [...this.#all.keys()].filter((name) => !plan.some((it) => it.name === name));
    if (this.#all.size > 0 && due.length > 0) print(`Restarting ${listed(due)}.`);
    await Promise.all([...due, ...removed].map((name) => this.#all.get(name)?.child.stop()));
    for (const name of removed) {
      this.#all.delete(name);
      print(`Stopped ${name}. If it has left the application for good, run "quadrille retire ${name}".`);
    }
    if (!this.#stopped) for (const name of due) void this.#start(name);
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    await Promise.all([...this.#all.values()].map(({ child }) => child.stop()));
  }

  async #start(name: string): Promise<void> {
    const child = new Child(name, { script: this.#script, ...this.#supervisor });
    const entry = { child, state: 'starting' as State };
    this.#all.set(name, entry);
    try {
      const url = await child.start();
      this.#url = url ?? this.#url;
      entry.state = 'ready';
      this.#started.add(name);
    } catch (error) {
      entry.state = 'refused';
      complain([`${listed([name])} did not start: ${messageOf(error)}`, ...this.#adviceOn(messageOf(error))]);
      await child.stop();
    }
    await this.#announce().catch((error) => complain([messageOf(error)]));
  }

  #adviceOn(reason: string): string[] {
    if (!EDITED_MIGRATION.test(reason)) return [];
    return [
      'To keep your data, put the migration back as it was, and add a new one after it.',
      `To start again with no data, stop "quadrille dev", delete the folder ${this.#data}, and run it again.`,
    ];
  }

  async #announce(): Promise<void> {
    const states = [...this.#all.values()].map(({ state }) => state);
    if (this.#stopped || states.includes('starting')) return;
    const started = [...this.#started];
    this.#started.clear();
    if (this.#url && this.#url !== this.#greetedAt && !states.includes('refused')) {
      this.#greetedAt = this.#url;
      await this.#supervisor.greet(this.#url);
    } else if (started.length > 0) {
      print(`Ready: ${listed(started.sort())}.`);
    }
  }
}

const listed = (names: string[]) => names.map((name) => (isAbsolute(name) ? relative('.', name) : name)).join(', ');
