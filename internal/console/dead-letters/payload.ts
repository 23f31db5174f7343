export function parseEdit(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`the edit is not JSON: ${(error as Error).message}`);
  }
}

/** Undefined if the payload is not JSON. */
export function parsed(payload: string): unknown {
  try {
    return JSON.parse(payload);
  } catch {
    return undefined;
  }
}

/** An edit replaces an event's data and not its envelope. What is not JSON is offered as it came. */
export function editableText(payload: string): string {
  const value = parsed(payload);
  if (value === undefined) return payload;
  const isEnvelope = typeof value === 'object' && value !== null && 'specversion' in value && 'data' in value;
  return JSON.stringify(isEnvelope ? value.data : value, null, 2);
}
