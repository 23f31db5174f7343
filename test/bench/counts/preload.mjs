// Loaded into each of Quadrille's processes, of any build. On SIGUSR2 it writes its totals so far to <pid>.counts.
import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { Socket } from 'node:net';
import { isMainThread } from 'node:worker_threads';

const statements = {};
const sockets = new Set();

function before(prototype, method, observe) {
  const original = prototype[method];
  prototype[method] = function (...args) {
    observe(this, args[0]);
    return original.apply(this, args);
  };
}

function count(sql) {
  statements[sql] = (statements[sql] ?? 0) + 1;
}

/** What the process has written, less what went to sockets. */
function fileBytes() {
  const written = Number(/wchar: (\d+)/.exec(readFileSync('/proc/self/io', 'utf8'))[1]);
  return [...sockets].reduce((left, socket) => left - (socket.bytesWritten ?? 0), written);
}

if (isMainThread) {
  const Database = createRequire(process.argv[1])('better-sqlite3');
  const statement = Object.getPrototypeOf(new Database(':memory:').prepare('SELECT 1'));
  for (const method of ['run', 'get', 'all', 'iterate']) before(statement, method, ({ source }) => count(source));
  before(Database.prototype, 'exec', (_, sql) => count(sql));
  before(Socket.prototype, 'write', (socket) => sockets.add(socket));

  process.on('SIGUSR2', () => {
    writeFileSync(`${process.pid}.partial`, JSON.stringify({ statements, fileBytes: fileBytes() }));
    renameSync(`${process.pid}.partial`, `${process.pid}.counts`);
  });
}
