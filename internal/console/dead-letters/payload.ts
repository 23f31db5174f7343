/** Indenting what is deeply nested could fill the browser's memory. */
const LONGEST_INDENTED = 2_000_000;

export function parseEdit(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`the edit is not JSON: ${(error as Error).message}`);
  }
}

/** Some part of a payload, indented. A payload that is not JSON, or is too deep for that, stays as it came. */
export function indented(payload: string, part = (value: unknown) => value): string {
  try {
    const text = JSON.stringify(part(JSON.parse(payload)), null, 2);
    return text.length > LONGEST_INDENTED ? payload : text;
  } catch {
    return payload;
  }
}

/** An edit replaces an event's data and not its envelope. */
export const dataIn = (value: unknown): unknown =>
  typeof value === 'object' && value !== null && 'specversion' in value && 'data' in value ? value.data : value;
