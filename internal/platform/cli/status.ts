import { statSync } from 'node:fs';
import { messageOf, UserError } from '../../runtime/api/errors.ts';
import { readReplicaState } from '../../runtime/replication/replica-state.ts';
import { describeDamage, isDamage } from '../../runtime/store/database.ts';
import { peek, storePath } from '../../runtime/store/files.ts';
import { withAppDirectory } from '../app/app-directory.ts';
import { type AppSettings, isServiceOf } from '../app/application.ts';
import { withAppServices } from '../app/descriptions.ts';
import { print, printJson, printTable } from '../config/terminal.ts';
import type { CopyHealth } from '../inspect/copies.ts';
import type { Directory } from '../inspect/directory.ts';
import { titleOf } from '../inspect/graph.ts';
import { describeAwaited, type SystemStatus, statusOf, summed } from '../inspect/status.ts';
import { sentence, span } from '../inspect/words.ts';

export interface Options {
  json?: boolean;
  builtIns: boolean;
}

export async function expectedServices(directory: Directory, { builtIns }: Options, { app }: AppSettings) {
  const registered = await directory.services();
  return builtIns ? withAppServices(app, registered) : registered.filter(({ name }) => !isServiceOf(app, name));
}

/** Checking a larger store would keep an operator waiting. Its service names the damage in its log. */
const LARGEST_CHECKED = 256 * 1024 * 1024;

/** A service that its store keeps from starting cannot say so itself. */
function damageIn(path: string): string | undefined {
  if ((statSync(path, { throwIfNoEntry: false })?.size ?? 0) > LARGEST_CHECKED) return undefined;
  try {
    // A standby writes its file without SQLite's locks, and mends a commit that it left half done.
    if (readReplicaState(path)?.role === 'standby') return undefined;
    const verdict = peek(path, (db) => db.connection.pragma('quick_check(1)', { simple: true })) ?? 'ok';
    return verdict === 'ok' ? undefined : describeDamage(path, String(verdict).replace(/\s+/g, ' '));
  } catch (error) {
    if (isDamage(error)) return describeDamage(path, messageOf(error));
    return messageOf(error).includes('is damaged') ? messageOf(error) : undefined;
  }
}

const behind = ({ lag }: CopyHealth): string =>
  lag?.entries ? `${lag.entries.toLocaleString('en')}, for ${span(lag.ms)}` : lag ? '0' : '-';

function printCopies({ services }: SystemStatus): void {
  const rows = services.flatMap(({ name, copies }) =>
    copies.map((copy) => [name, copy.id, copy.machine, copy.version, copy.role, behind(copy)]),
  );
  if (rows.length === 0) return;
  printTable(['SERVICE', 'COPY', 'MACHINE', 'VERSION', 'ROLE', 'ENTRIES BEHIND'], rows);
  print('');
}

export async function showStatus(options: Options, settings: AppSettings): Promise<void> {
  const status = await withAppDirectory(settings, async (directory) =>
    statusOf(directory, await expectedServices(directory, options, settings)),
  ).catch((error): SystemStatus => {
    if (!(error instanceof UserError)) throw error;
    return { ...summed(false, [], Date.now()), attention: [error.message] };
  });
  for (const service of status.services.filter(({ state }) => state === 'down')) {
    const damage = damageIn(storePath(settings.data, service.name));
    if (damage) for (const { attention } of [service, status]) attention.push(sentence(damage));
  }
  if (!status.healthy) process.exitCode = 1;
  if (options.json) return printJson(status);
  const rows = status.services.map(({ name, replacement, state, lag, redelivered, outbox, retrying, deadLetters }) =>
    [titleOf({ name, replacement }), state, lag, redelivered, outbox, retrying, deadLetters].map((cell) => cell ?? '-'),
  );
  if (rows.length > 0) {
    printTable(['SERVICE', 'STATE', 'LAG', 'REDELIVERED', 'OUTBOX', 'RETRYING', 'DEAD LETTERS'], rows);
    print('');
  }
  printCopies(status);
  for (const { name, state, awaited } of status.services) {
    if (state !== 'down') print(...awaited.map((backlog) => sentence(`${name} ${describeAwaited(backlog)}`)));
  }
  print(...(status.healthy ? ['Nothing needs attention.'] : status.attention));
}
