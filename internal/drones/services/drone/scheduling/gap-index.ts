/** A stretch of one drone's free time, in seconds. */
export interface Gap {
  readonly start: number;
  readonly end: number;
  readonly drone: number;
}

const MAX_ROWS = 64;

// The columns of a row. In a leaf, a row is a gap. In a branch, it has the start and the drone of a child's first gap,
// and the latest end and the greatest length of all that child's gaps.
const START = 0;
const DRONE = 1;
const END = 2;
const LENGTH = 3;
const WIDTH = 4;

/** Its rows are in one typed array, so that a million gaps are few objects for the garbage collector. */
class Node {
  readonly cells = new Float64Array(MAX_ROWS * WIDTH);
  /** One for each row. A leaf has none. */
  readonly children: Node[] = [];
  size = 0;

  get(row: number, column: number): number {
    return this.cells[row * WIDTH + column] as number;
  }

  set(row: number, start: number, drone: number, end: number, length: number): void {
    const at = row * WIDTH;
    this.cells[at + START] = start;
    this.cells[at + DRONE] = drone;
    this.cells[at + END] = end;
    this.cells[at + LENGTH] = length;
  }

  /** The last row that does not come after this gap, or -1. Among equal starts the first drone comes last. */
  rowOf(start: number, drone: number): number {
    let low = 0;
    for (let high = this.size; low < high; ) {
      const middle = (low + high) >> 1;
      const other = this.get(middle, START);
      if (start < other || (start === other && drone > this.get(middle, DRONE))) high = middle;
      else low = middle + 1;
    }
    return low - 1;
  }

  insertRow(row: number): void {
    this.cells.copyWithin((row + 1) * WIDTH, row * WIDTH, this.size++ * WIDTH);
  }

  deleteRow(row: number): void {
    this.cells.copyWithin(row * WIDTH, (row + 1) * WIDTH, this.size-- * WIDTH);
    if (this.children.length > 0) this.children.splice(row, 1);
  }

  insertChild(row: number, child: Node): void {
    this.insertRow(row);
    this.children.splice(row, 0, child);
    this.summarise(row, child);
  }

  summarise(row: number, child: Node): void {
    let end = 0;
    let length = 0;
    for (let i = 0; i < child.size; i++) {
      if (child.get(i, END) > end) end = child.get(i, END);
      if (child.get(i, LENGTH) > length) length = child.get(i, LENGTH);
    }
    this.set(row, child.get(0, START), child.get(0, DRONE), end, length);
  }

  /** Moves the later half of a full child's rows to a new child. */
  split(row: number, child: Node): void {
    const later = new Node();
    child.size = later.size = MAX_ROWS / 2;
    later.cells.set(child.cells.subarray(child.size * WIDTH));
    later.children.push(...child.children.splice(child.size));
    this.summarise(row, child);
    this.insertChild(row + 1, later);
  }

  gap(row: number): Gap {
    return { start: this.get(row, START), end: this.get(row, END), drone: this.get(row, DRONE) };
  }
}

/**
 * The free time of a group of interchangeable drones, in a B-tree ordered by start. Each branch knows the latest end and
 * the longest gap beneath each child, so a search skips whole subtrees and takes logarithmic time.
 */
export class GapIndex {
  #root: Node | undefined;

  add(start: number, end: number, drone: number): void {
    if (end <= start) return;
    this.#root ??= new Node();
    const root = this.#root;
    insert(root, start, end, drone);
    if (root.size < MAX_ROWS) return;
    this.#root = new Node();
    this.#root.insertChild(0, root);
    this.#root.split(0, root);
  }

  remove(start: number, end: number, drone: number): void {
    if (this.#root && end > start) remove(this.#root, start, drone);
  }

  /** The gap in which a flight of this length can start soonest, at `from` or later. */
  soonest(from: number, length: number): Gap | undefined {
    return this.#root && (lastCovering(this.#root, from, from + length) ?? firstAfter(this.#root, from, length));
  }
}

function insert(node: Node, start: number, end: number, drone: number): void {
  const before = node.rowOf(start, drone);
  if (node.children.length === 0) {
    node.insertRow(before + 1);
    node.set(before + 1, start, drone, end, end - start);
    return;
  }
  const row = Math.max(0, before);
  const child = node.children[row] as Node;
  insert(child, start, end, drone);
  const longest = Math.max(end - start, node.get(row, LENGTH));
  node.set(row, child.get(0, START), child.get(0, DRONE), Math.max(end, node.get(row, END)), longest);
  if (child.size === MAX_ROWS) node.split(row, child);
}

/** A node goes when it is empty. Nodes are not merged, as gaps mostly leave in order of time. */
function remove(node: Node, start: number, drone: number): void {
  const row = node.rowOf(start, drone);
  if (row < 0) return;
  if (node.children.length === 0) {
    if (node.get(row, START) === start && node.get(row, DRONE) === drone) node.deleteRow(row);
    return;
  }
  const child = node.children[row] as Node;
  remove(child, start, drone);
  if (child.size === 0) node.deleteRow(row);
  else node.summarise(row, child);
}

/** The last to start is the tightest fit, which keeps the long gaps whole. */
function lastCovering(node: Node, from: number, to: number): Gap | undefined {
  for (let row = node.rowOf(from, -1); row >= 0; row--) {
    if (node.get(row, END) < to) continue;
    const found = node.children.length > 0 ? lastCovering(node.children[row] as Node, from, to) : node.gap(row);
    if (found) return found;
  }
  return undefined;
}

function firstAfter(node: Node, from: number, length: number): Gap | undefined {
  const isLeaf = node.children.length === 0;
  const before = node.rowOf(from, -1);
  for (let row = isLeaf ? before + 1 : Math.max(0, before); row < node.size; row++) {
    if (node.get(row, LENGTH) < length) continue;
    const found = isLeaf ? node.gap(row) : firstAfter(node.children[row] as Node, from, length);
    if (found) return found;
  }
  return undefined;
}
