// Finds the bytes of a SQLite page that hold no data. The layout is that of https://sqlite.org/fileformat.html.

/** From the first byte up to, but without, the second. */
export type Range = [from: number, to: number];

/** The overflow pages of a value whose last page is not full. */
export interface OverflowChain {
  first: number;
  length: number;
  /** Where the value ends in the last page. */
  end: number;
}

const FILE_HEADER = 100;
const KINDS: Record<number, { isLeaf: boolean; isTable: boolean } | undefined> = {
  2: { isLeaf: false, isTable: false },
  5: { isLeaf: false, isTable: true },
  10: { isLeaf: true, isTable: false },
  13: { isLeaf: true, isTable: true },
};

/**
 * `page` is without its reserved bytes. Nothing unless it is a b-tree page in which every byte is accounted for, so a
 * damaged page is left as it is.
 */
export function unusedIn(page: Buffer, number: number): { ranges: Range[]; chains: OverflowChain[] } | undefined {
  const header = number === 1 ? FILE_HEADER : 0;
  const kind = KINDS[page.readUInt8(header)];
  if (!kind) return undefined;
  const pointers = header + (kind.isLeaf ? 8 : 12);
  const pointersEnd = pointers + 2 * page.readUInt16BE(header + 3);
  const content = page.readUInt16BE(header + 5) || 0x10000;
  if (pointersEnd > content || content > page.length) return undefined;

  const ranges: Range[] = [[pointersEnd, content]];
  const chains: OverflowChain[] = [];
  let accounted = page.readUInt8(header + 7);
  for (let block = page.readUInt16BE(header + 1), earliest = content; block > 0; block = page.readUInt16BE(block)) {
    if (block < earliest || block + 4 > page.length) return undefined;
    earliest = block + page.readUInt16BE(block + 2);
    if (earliest < block + 4 || earliest > page.length) return undefined;
    ranges.push([block + 4, earliest]);
    accounted += earliest - block;
  }

  let at = 0;
  const varint = (): number => {
    let value = 0;
    for (let count = 1; ; count++) {
      const byte = page[at++] ?? 0;
      if (count === 9) return value * 256 + byte;
      value = value * 128 + (byte & 0x7f);
      if (byte < 0x80) return value;
    }
  };
  const perOverflowPage = page.length - 4;
  const least = Math.floor(((page.length - 12) * 32) / 255) - 23;
  const most = kind.isTable ? page.length - 35 : Math.floor(((page.length - 12) * 64) / 255) - 23;
  for (let pointer = pointers; pointer < pointersEnd; pointer += 2) {
    const cell = page.readUInt16BE(pointer);
    at = kind.isLeaf ? cell : cell + 4;
    const payload = kind.isTable && !kind.isLeaf ? 0 : varint();
    if (kind.isTable) varint();
    const surplus = least + ((payload - least) % perOverflowPage);
    const local = payload <= most ? payload : surplus <= most ? surplus : least;
    const end = at + local + (local < payload ? 4 : 0);
    if (cell < content || end > page.length) return undefined;
    accounted += Math.max(end - cell, 4);
    const rest = (payload - local) % perOverflowPage;
    if (rest === 0) continue;
    const length = Math.ceil((payload - local) / perOverflowPage);
    chains.push({ first: page.readUInt32BE(end - 4), length, end: 4 + rest });
  }
  return accounted === page.length - content ? { ranges, chains } : undefined;
}
