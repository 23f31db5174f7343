// The processes and the temporary folder of one system under test.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { now } from './load/clock.ts';
import { openSocket } from './load/connection.ts';
import { commandOf, descendantsOf } from './usage.ts';

const STOP_MS = 20_000;
const open = new Set<Sandbox>();

/** A child of `quadrille up` is a service, the broker, or the shell that ends an orphaned broker. */
function roleOf(pid: number): string {
  const command = commandOf(pid);
  return command.includes('--jetstream') ? 'broker' : (/(?:\brun|^quadrille) (\w+)/.exec(command)?.[1] ?? 'watchdog');
}

export class Sandbox {
  readonly folder = mkdtempSync(join(tmpdir(), 'quadrille-bench-'));
  readonly #logPath = join(this.folder, 'output.log');
  readonly #log = openSync(this.#logPath, 'a');
  readonly #running = new Map<string, ChildProcess>();
  readonly #clients: (() => void)[] = [];
  readonly #failure = new AbortController();
  #closing?: Promise<void>;

  /** Runs `work`, and leaves no process or file behind however it ends. */
  static async use<T>(work: (sandbox: Sandbox) => Promise<T>): Promise<T> {
    const sandbox = new Sandbox();
    open.add(sandbox);
    try {
      return await work(sandbox);
    } catch (error) {
      console.error(readFileSync(sandbox.#logPath, 'utf8').slice(-3000));
      throw error;
    } finally {
      await sandbox.#close();
    }
  }

  static async closeAll() {
    await Promise.all([...open].map((sandbox) => sandbox.#close()));
  }

  /** Makes the current or next `until` throw. */
  readonly fail = (error: Error) => this.#failure.abort(error);

  beforeClose(disconnect: () => void) {
    this.#clients.push(disconnect);
  }

  /** The environment is bare, so that no stray setting changes the system or points it elsewhere. */
  start(name: string, command: string, args: string[], env: NodeJS.ProcessEnv = {}, extraPipe: ['pipe'] | [] = []) {
    const child = spawn(command, args, {
      cwd: this.folder,
      env: { PATH: process.env.PATH, HOME: this.folder, ...env },
      stdio: ['ignore', this.#log, this.#log, ...extraPipe],
    });
    child.on('error', this.fail).on('exit', (code, signal) => {
      if (this.#running.get(name) === child) this.fail(new Error(`${name} ended early (${signal ?? code})`));
    });
    if (child.pid) this.#running.set(name, child);
    return child;
  }

  async stop(name: string) {
    const child = this.#running.get(name);
    this.#running.delete(name);
    if (!child?.pid || child.exitCode !== null || child.signalCode !== null) return;
    const { pid } = child;
    const force = setTimeout(() => {
      for (const stuck of [pid, ...descendantsOf(pid)]) process.kill(stuck, 'SIGKILL');
    }, STOP_MS);
    child.kill('SIGTERM');
    await once(child, 'exit');
    clearTimeout(force);
  }

  /** Disconnects the clients and stops every process. The files stay. */
  async stopAll() {
    for (const disconnect of this.#clients.splice(0)) disconnect();
    for (const name of [...this.#running.keys()].reverse()) await this.stop(name);
  }

  processes(): { name: string; pid: number }[] {
    return [...this.#running].flatMap(([name, { pid = 0 }]) => [
      { name, pid },
      ...descendantsOf(pid).map((child) => ({ name: roleOf(child), pid: child })),
    ]);
  }

  /** Polls until `holds` returns something truthy. Throwing counts as not yet. */
  async until(what: string, holds: () => unknown, patienceMs = 30_000) {
    let cause: unknown;
    for (const end = now() + patienceMs; now() < end; await sleep(10)) {
      this.#failure.signal.throwIfAborted();
      try {
        if (await holds()) return;
      } catch (error) {
        cause = error;
      }
    }
    throw new Error(`gave up waiting for ${what}`, { cause });
  }

  listening(port: number) {
    return this.until(`port ${port}`, async () => (await openSocket(port, () => {})).destroy());
  }

  /** A signal and the failure that it causes both come here, and both must wait. */
  #close() {
    this.#closing ??= this.#remove();
    return this.#closing;
  }

  async #remove() {
    await this.stopAll();
    open.delete(this);
    closeSync(this.#log);
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }
}
