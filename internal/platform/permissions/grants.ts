import type { CellNames } from '../../../streams/jetstream.ts';

export interface Permissions {
  publish: string[];
  subscribe: string[];
}

export const merged = (...parts: Partial<Permissions>[]): Permissions => ({
  publish: [...new Set(parts.flatMap(({ publish = [] }) => publish))].sort(),
  subscribe: [...new Set(parts.flatMap(({ subscribe = [] }) => subscribe))].sort(),
});

/** The subjects of these JetStream calls on these streams. */
export const api = (calls: string[], streams: string[], names: CellNames, tail = ''): string[] =>
  streams.flatMap((stream) => calls.map((call) => `$JS.API.${call}.${names.stream(stream)}${tail}`));

/** Whoever starts first makes a stream, and each writer looks up there whether its own messages still stand. */
export const KEEPING_CALLS = ['STREAM.CREATE', 'STREAM.UPDATE', 'STREAM.INFO', 'STREAM.MSG.GET'];
