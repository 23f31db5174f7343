import { callSubject } from '../../../streams/topology.ts';
import { UserError } from '../../runtime/api/errors.ts';
import { withAppDirectory } from '../app/app-directory.ts';
import type { AppSettings } from '../app/application.ts';
import { printJson } from '../config/terminal.ts';
import { jsonIn, optionsFrom, type RequestFlags } from './request.ts';
import { serviceNamed } from './service-named.ts';

export const callService = (name: string, call: string, source: string, flags: RequestFlags, settings: AppSettings) =>
  withAppDirectory(settings, async (directory) => {
    const service = await serviceNamed(name, directory);
    const prefix = callSubject(service.name, '');
    const calls = service.handlers.flatMap(({ trigger }) =>
      trigger.startsWith(prefix) ? trigger.slice(prefix.length) : [],
    );
    if (!calls.includes(call)) {
      throw new UserError(`${name} has no query or command ${call}. It has: ${calls.join(', ') || 'none'}.`);
    }
    const isCommand = service.handlers.some(({ kind, trigger }) => kind === 'command' && trigger === prefix + call);
    const kind = isCommand ? 'command' : 'query';
    printJson(await directory.send(service.name, { kind, name: call }, jsonIn(source), optionsFrom(flags)));
  });
