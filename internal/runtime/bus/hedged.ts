const REPEAT_EVERY = 400;

/**
 * Repeats a request until one of the copies has an answer or fails. A cluster drops what it is asked during an election,
 * so a single request would wait out its whole time limit, though the new leader may be there a moment later.
 */
export function hedged<T>(request: () => Promise<T>): Promise<T> {
  let timer: NodeJS.Timeout;
  return new Promise<T>((resolve, reject) => {
    const send = () => request().then(resolve, reject);
    timer = setInterval(send, REPEAT_EVERY);
    void send();
  }).finally(() => clearInterval(timer));
}
