// Tables as spreadsheets save them: any separator, a title above the headings, blank rows and decimal commas.
import { CsvError, parse } from 'csv-parse/sync';
import { Rejection } from '../../runtime/index.ts';
import { FIELDS, MAX_ENTRIES } from '../services/drone/fleet/fleet.ts';
import { bestColumns, fieldsOf, fit } from './columns.ts';
import { type Table, tableOf } from './table.ts';

const SEPARATORS = [',', ';', '\t', '|'];
/** How far down the headings may be. */
const TITLE_ROWS = 30;
const MAX_COLUMNS = 1000;
const NUMERIC = /^(latitude|longitude|altitude)$|(Kg|Km|Kmh|Minutes)$/;

function rowsOf(text: string, delimiter: string, most: number): string[][] {
  const options = { delimiter, record_delimiter: ['\r\n', '\n', '\r'], relax_column_count: true, relax_quotes: true };
  const rows = parse(text, { ...options, ltrim: delimiter !== '\t', to: most });
  // ="007" is how a spreadsheet is made to keep a cell as text.
  return rows.map((row) => row.map((cell) => cell.trim().replace(/^="(.*)"$/, '$1')));
}

/** The separator and the row that give the best headings. A `sep=` line is passed over like any title. */
function findHeadings(text: string) {
  const declared = /^"?sep=([^\r\n])"?\s/i.exec(text)?.[1];
  const lines = text.split(/\r\n|\n|\r/, TITLE_ROWS);
  const candidates = (declared ? [declared] : SEPARATORS).flatMap((separator) =>
    lines.flatMap((_, i) => {
      try {
        const headings = rowsOf(text, separator, i + 1)[i]?.slice(0, MAX_COLUMNS) ?? [];
        return [{ separator, index: i, fit: fit(bestColumns(headings)) }];
      } catch (error) {
        // With the wrong separator, quotes are in the wrong places.
        if (error instanceof CsvError) return [];
        throw error;
      }
    }),
  );
  const first = { separator: declared ?? ',', index: 0, fit: Number.NEGATIVE_INFINITY };
  return candidates.reduce((best, next) => (next.fit > best.fit ? next : best), first);
}

/** 1,200 and 1.200 are each a little over one in some countries, and over a thousand in others. */
const couldBeThousands = (field: string, cell: string) =>
  !/^(lat|long)itude$/.test(field) && /^[+-]?[1-9]\d{0,2}[.,]\d{3}$/.test(cell);

const markOf = (cell: string) => /^[+−-]?\d*([.,])\d+(e[+-]?\d+)?$/i.exec(cell)?.[1];

/** Turns decimal commas into points. A number that could be read two ways is read like the others in the file. */
function settleDecimals({ list, entries }: Table, separator: string): void {
  const numbers = entries.flatMap(({ where, fields }) =>
    Object.entries(fields).flatMap(([field, cell]) => {
      const mark = field in FIELDS[list] && NUMERIC.test(field) && markOf(String(cell));
      return mark ? [{ where, fields, field, cell: String(cell), mark }] : [];
    }),
  );
  const marks = new Set(numbers.filter(({ field, cell }) => !couldBeThousands(field, cell)).map(({ mark }) => mark));
  if (marks.size === 0 && separator === ',') marks.add('.');
  for (const { where, fields, field, cell, mark } of numbers) {
    if (couldBeThousands(field, cell) && !(marks.size === 1 && marks.has(mark))) {
      const [whole, decimal] = [cell.replace(mark, ''), `${cell}0`];
      throw new Rejection(
        `${where}: ${field}: "${cell}" could have decimals or thousands; write ${decimal} or ${whole}`,
      );
    }
    fields[field] = cell.replace(',', '.');
  }
}

function allRowsOf(text: string, separator: string): string[][] {
  try {
    // A spreadsheet may add blank rows down to its very last.
    return rowsOf(text, separator, 11 * MAX_ENTRIES);
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const cause = error.code === 'CSV_QUOTE_NOT_CLOSED' ? 'a quotation mark is not closed' : error.message;
    throw new Rejection(`row ${Number(error.records) + 1}: ${cause}`);
  }
}

const looksLikeHeadings = (cells: string[]) =>
  bestColumns(cells.slice(0, MAX_COLUMNS)).fields.filter(Boolean).length >= 2;

const isFilled = (cells: string[] = []) => cells.filter(Boolean).length >= 2;

/** Refuses a second table, and entries above the headings, as these would be taken for a title and lost. */
function requireOneTable(all: string[][], index: number): void {
  const headings = all[index] ?? [];
  const { list, fields, missing } = bestColumns(headings);
  if (missing.length > 0) return;
  const startsTable = (cells: string[], i: number) =>
    i < index
      ? looksLikeHeadings(cells) && all.slice(i + 1, index).some(isFilled)
      : isFilled(cells) && !isFilled(all[i - 1]) && String(cells) !== String(headings) && looksLikeHeadings(cells);
  const other = all.findIndex(startsTable);
  if (other >= 0) {
    const rows = `rows ${Math.min(other, index) + 1} and ${Math.max(other, index) + 1}`;
    throw new Rejection(`${rows} both have headings; save each table in a file of its own`);
  }
  const required = fieldsOf(list, { required: true }).map((field) => fields.indexOf(field));
  const below = all.slice(index + 1, index + 1 + MAX_ENTRIES);
  const isValue = (cell: string, column: number) =>
    /^[+−-]?[\d.,]+$/.test(cell) || below.some((cells) => cells[column] === cell);
  const isEntry = (cells: string[]) =>
    required.every((column) => cells[column]) && required.some((column) => isValue(cells[column] ?? '', column));
  const stray = all.slice(0, index).findIndex(isEntry);
  if (stray >= 0) throw new Rejection(`row ${stray + 1}: it looks like an entry, but is above the headings`);
}

export function readCsv(text: string, path: string): Table {
  const { separator, index } = findHeadings(text.slice(0, 2 ** 16));
  const all = allRowsOf(text, separator);
  const named = all[index] ?? [];
  const headings = named.slice(0, named.findLastIndex(Boolean) + 1);
  if (headings.length > MAX_COLUMNS) throw new Rejection(`it has more than ${MAX_COLUMNS} columns`);
  requireOneTable(all, index);
  const isComment = ([first = '', ...rest]: string[]) => first.startsWith('#') && !rest.some(Boolean);
  const isData = (cells: string[]) =>
    cells.some(Boolean) && !isComment(cells) && headings.some((heading, i) => cells[i] !== heading);
  const rows = all.flatMap((cells, i) => (i > index && isData(cells) ? [{ where: `row ${i + 1}`, cells }] : []));

  const table = tableOf(path, headings, rows);
  const overfull = rows.find(({ cells }) => cells.slice(headings.length).some(Boolean));
  if (overfull) {
    const advice = `put quotation marks round a cell that holds ${JSON.stringify(separator)}`;
    throw new Rejection(`${overfull.where}: it has more cells than there are headings; ${advice}`);
  }
  settleDecimals(table, separator);
  return table;
}
