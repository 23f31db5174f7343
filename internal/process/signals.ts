/** Resolves when this process should drain and end: on a signal, or when the `quadrille up` above it is gone. */
export function stopSignal(): Promise<void> {
  return new Promise((resolve) => {
    for (const event of ['SIGINT', 'SIGTERM', 'SIGHUP', 'disconnect']) process.on(event, () => resolve());
    if (process.send && !process.connected) resolve();
  });
}
