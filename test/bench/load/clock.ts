/** Milliseconds on the monotonic clock, which reads the same in every process of a machine. */
export function now(): number {
  const [seconds, nanoseconds] = process.hrtime();
  return seconds * 1e3 + nanoseconds / 1e6;
}
