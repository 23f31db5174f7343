// Tables as spreadsheets save them: any separator, a title above the headings, blank rows and decimal commas.
import { CsvError, parse } from 'csv-parse/sync';
import { Rejection } from '../../runtime/index.ts';
import { FIELDS, MAX_ENTRIES } from '../services/drone/fleet/fleet.ts';
import { bestColumns, fit } from './columns.ts';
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

export function readCsv(text: string, path: string): Table {
  const { separator, index } = findHeadings(text.slice(0, 2 ** 16));
  const all = allRowsOf(text, separator);
  const named = all[index] ?? [];
  const headings = named.slice(0, named.findLastIndex(Boolean) + 1);
  if (headings.length > MAX_COLUMNS) throw new Rejection(`it has more than ${MAX_COLUMNS} columns`);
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
