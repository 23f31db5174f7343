import type { Settings } from '../process/settings.ts';
import { printJson } from '../process/terminal.ts';
import { UserError } from '../runtime/errors.ts';
import type { Query } from '../runtime/handlers.ts';
import { parseJson } from '../runtime/json.ts';
import { CALL_NAME } from '../runtime/mistakes.ts';
import { SERVICE_NAME } from '../runtime/service.ts';
import { withDirectory } from './directory.ts';

const TIMEOUT = 10_000;

export function callService(service: string, name: string, json: string, settings: Settings): Promise<void> {
  if (!SERVICE_NAME.test(service) || !CALL_NAME.test(name)) {
    throw new UserError('Name a service and one of its queries or commands, as in: quadrille call billing totals');
  }
  const input = parseJson(Buffer.from(json));
  return withDirectory(settings, async (directory) =>
    printJson(await directory.call<Query>(service, name, input, TIMEOUT)),
  );
}
