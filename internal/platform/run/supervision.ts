// The protocol between `quadrille up` and the processes that it starts. In any other process, reports go nowhere.

/** What must wake a unit that `--idle` has stopped. */
export interface WakeConditions {
  /** Subjects whose messages wait in a stream, with the consumer that holds each. */
  consumers: { subject: string; stream: string; name: string }[];
  /** Subjects whose messages must be held, and forwarded once it is awake. */
  calls: string[];
  /** The answers, by subject, that cannot change while it sleeps. These calls do not wake it. */
  answers: Record<string, unknown>;
  /** When its next timer or progress report is due. */
  wakeAt?: number;
}

/** One of the application's services, and the own name of the service that runs in its place. */
export interface Replaced {
  name: string;
  replacement: string;
}

/** What a process tells `quadrille up`. scale-to-zero.ts describes the last three. */
export type Report =
  | { kind: 'loaded'; services: string[]; replaced?: Replaced[] }
  | { kind: 'ready'; url: string | undefined }
  | { kind: 'refused'; reason: string }
  | { kind: 'lending' }
  | { kind: 'idle'; conditions: WakeConditions[] }
  | { kind: 'busy' }
  | { kind: 'asleep'; conditions: WakeConditions[] };

/** The call by which `quadrille retire` has `quadrille up` stop a service of `--with` for good. */
export const DISMISS = 'runtime.dismiss';

/** The variables that `quadrille up` sets for a child, and that are read below. */
export const supervisionEnv = (woken = false, retired: string[] = []): NodeJS.ProcessEnv => ({
  QUADRILLE_SUPERVISOR: String(process.pid),
  QUADRILLE_WOKEN: woken ? '1' : undefined,
  QUADRILLE_RETIRED: retired.join(),
});

/** The process id of the `quadrille up` that started this process. An IPC channel alone could be any parent's. */
export const supervisorPid = (process.send && Number(process.env.QUADRILLE_SUPERVISOR)) || undefined;
// Processes that a user's module starts are not supervised.
delete process.env.QUADRILLE_SUPERVISOR;

/** Whether an activator listened for this process for all the time that it was stopped. */
export const wasWoken = process.env.QUADRILLE_WOKEN !== undefined;

/** The services of this process's module that have been retired since `quadrille up` started. */
export const retiredServices = process.env.QUADRILLE_RETIRED?.split(',') ?? [];

/** Resolves once the report has been sent. */
export const report = (quadrille: Report) =>
  new Promise((sent) => (supervisorPid && process.connected ? process.send?.({ quadrille }, sent) : sent(null)));

/** Nothing for a message that a user's module sent over the same channel. */
export const reportIn = (message: { quadrille?: Report } | null): Report | undefined => message?.quadrille;
