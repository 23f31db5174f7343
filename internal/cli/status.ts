import { isBuiltIn, withBuiltIns } from '../flow/built-ins.ts';
import { type SystemStatus, statusOf, summed } from '../observe/status.ts';
import { withDirectory } from '../process/directory.ts';
import type { Settings } from '../process/settings.ts';
import { print, printJson, printTable } from '../process/terminal.ts';
import type { Directory } from '../runtime/directory.ts';
import { UserError } from '../runtime/errors.ts';

export interface Options {
  json?: boolean;
  builtIns: boolean;
}

export async function expectedServices(directory: Directory, { builtIns }: Options) {
  const registered = await directory.services();
  return builtIns ? withBuiltIns(registered) : registered.filter((service) => !isBuiltIn(service));
}

export async function showStatus(options: Options, settings: Settings): Promise<void> {
  const status = await withDirectory(settings, async (directory) =>
    statusOf(directory, await expectedServices(directory, options)),
  ).catch((error): SystemStatus => {
    if (!(error instanceof UserError)) throw error;
    return { ...summed(false, [], Date.now()), attention: [error.message] };
  });
  if (!status.healthy) process.exitCode = 1;
  if (options.json) return printJson(status);
  const rows = status.services.map(({ name, state, lag, redelivered, outbox, retrying, deadLetters }) =>
    [name, state, lag, redelivered, outbox, retrying, deadLetters].map((cell) => cell ?? '-'),
  );
  if (rows.length > 0) {
    printTable(['SERVICE', 'STATE', 'LAG', 'REDELIVERED', 'OUTBOX', 'RETRYING', 'DEAD LETTERS'], rows);
    print('');
  }
  print(...(status.healthy ? ['Nothing needs attention.'] : status.attention));
}
