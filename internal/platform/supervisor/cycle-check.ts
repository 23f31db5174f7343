import { fork } from 'node:child_process';
import { UserError } from '../../runtime/api/errors.ts';
import { killWhenOrphaned } from '../broker/orphan.ts';
import { type Replaced, reportIn, supervisionEnv } from '../run/supervision.ts';

/**
 * Gives the services that the modules replace. Rejects if the modules cannot be loaded, or would keep the flow from
 * ending. Any other failure shows when they run.
 */
export function checkCycles(script: string, modules: string[], env: NodeJS.ProcessEnv): Promise<Replaced[]> {
  const child = fork(script, ['check-cycles', ...modules], {
    env: { ...env, ...supervisionEnv() },
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
  });
  killWhenOrphaned(child);
  return new Promise((resolve, reject) => {
    let replaced: Replaced[] = [];
    child.on('message', (message: object) => {
      const report = reportIn(message);
      if (report?.kind === 'loaded') replaced = report.replaced ?? [];
      if (report?.kind === 'refused') reject(new UserError(report.reason));
    });
    child.once('close', () => resolve(replaced));
  });
}
