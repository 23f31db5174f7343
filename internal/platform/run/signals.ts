import { supervisorPid } from './supervision.ts';

/** Resolves when this process should drain and end: on a signal, or when the `quadrille up` above it is gone. */
export function stopSignal(): Promise<void> {
  return new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => resolve());
    if (!supervisorPid) return;
    process.on('disconnect', () => resolve());
    if (!process.connected) resolve();
  });
}

/** An orphan must free its store for the next `quadrille up`. */
const ORPHAN_DRAIN_MS = 2000;
const ECHO_MS = 300;

let cutShort: Promise<void> | undefined;

/** Resolves when a drain that is beginning now should be cut short: at a further Ctrl-C, or soon in an orphan. */
export function drainCutShort(): Promise<void> {
  cutShort ??= new Promise((resolve) => {
    const soon = () => setTimeout(resolve, ORPHAN_DRAIN_MS).unref();
    // One Ctrl-C can arrive twice: from the terminal, and through npm or `quadrille up`.
    setTimeout(() => process.once('SIGINT', () => resolve()), ECHO_MS).unref();
    if (supervisorPid && process.connected) process.once('disconnect', soon);
    else if (supervisorPid) soon();
  });
  return cutShort;
}
