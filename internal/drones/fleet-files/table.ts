import { Rejection } from '../../runtime/index.ts';
import { MAX_ENTRIES } from '../services/drone/fleet/fleet.ts';
import { columnsOf, type List } from './columns.ts';

export interface Row {
  /** Like "row 7". */
  where: string;
  cells: unknown[];
}

/** Entries for one of the fleet's lists, not yet validated. A field that has no column is absent from them. */
export interface Table {
  list: List;
  entries: { where: string; fields: Record<string, unknown> }[];
  ignored: string[];
}

export const noRows = (list: List) =>
  new Rejection(`it has no rows; to have no ${list}, import a fleet file without them`);

export function tableOf(path: string, headings: string[], rows: Row[]): Table {
  const { list, fields } = columnsOf(headings, path);
  if (rows.length === 0) throw noRows(list);
  if (rows.length > MAX_ENTRIES) throw new Rejection(`it has more than ${MAX_ENTRIES} rows`);
  // The user's own columns go along, so that one that is a misspelt field is refused as in a fleet file.
  const names = headings.map((heading, i) => fields[i] ?? heading);
  return {
    list,
    entries: rows.map(({ where, cells }) => ({
      where,
      fields: Object.fromEntries(names.map((name, i) => [name, cells[i] ?? ''])),
    })),
    ignored: headings.filter((heading, i) => heading !== '' && !fields[i]),
  };
}
