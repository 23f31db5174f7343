import { isUnavailable } from '../../platform/index.ts';

/** The answer, or undefined, with the service added to `unavailable`, if that is down. */
export async function orMissing<T>(asked: Promise<T>, service: string, unavailable: string[]): Promise<T | undefined> {
  try {
    return await asked;
  } catch (error) {
    if (!isUnavailable(error)) throw error;
    unavailable.push(service);
    return undefined;
  }
}
