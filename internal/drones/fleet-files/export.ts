import type { Settings } from '../../platform/app/index.ts';
import { print, withDirectory } from '../../platform/index.ts';
import { readFleet } from '../routes/fleet-calls.ts';

/** JSON with one line for each item of a list, so that it is easy to edit and to compare. */
function layOut(value: unknown, indent = ''): string {
  if (typeof value !== 'object' || value === null || Object.keys(value).length === 0) return JSON.stringify(value);
  const inner = `${indent}  `;
  const lines = Array.isArray(value)
    ? value.map((item) => JSON.stringify(item))
    : Object.entries(value).map(([name, field]) => `${JSON.stringify(name)}: ${layOut(field, inner)}`);
  const [open, close] = Array.isArray(value) ? '[]' : '{}';
  return `${open}\n${inner}${lines.join(`,\n${inner}`)}\n${indent}${close}`;
}

export async function exportFleet(settings: Settings): Promise<void> {
  const { fleet } = await withDirectory(settings, readFleet);
  for (const line of layOut(fleet).split('\n')) print(line);
}
