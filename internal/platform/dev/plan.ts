// Node cannot unload a module, so after each save a new process loads the code and says what should run.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { UserError } from '../../runtime/api/errors.ts';
import type { AppSettings } from '../app/application.ts';
import { describeModules } from '../app/descriptions.ts';
import { killWhenOrphaned } from '../broker/orphan.ts';
import { reportIn, supervisionEnv } from '../run/supervision.ts';
import { wantedProcesses } from '../supervisor/up.ts';
import { dependenciesIn } from './dependencies.ts';
import type { Imports } from './imports.ts';

/** The processes to run, each with the files that it depends on. */
export type Plan = readonly { name: string; files: string[] }[];

interface Request {
  script: string;
  modules: string[];
  imports: Imports;
  env: NodeJS.ProcessEnv;
  signal: AbortSignal;
}

/** Rejects if the code cannot be loaded, if `up` would refuse it, or if the signal aborts. */
export function requestPlan({ script, modules, imports, env, signal }: Request): Promise<Plan> {
  const child = fork(script, ['plan-processes', ...modules], {
    env: { ...env, ...supervisionEnv() },
    stdio: ['ignore', 'ignore', 2, 'ipc'],
    signal,
    killSignal: 'SIGKILL',
  });
  killWhenOrphaned(child);
  child.send(imports, () => {});
  return new Promise((resolve, reject) => {
    child.on('message', (message: { quadrillePlan?: Plan } | null) => {
      const report = reportIn(message as object);
      if (report?.kind === 'refused') reject(new UserError(report.reason));
      else if (message?.quadrillePlan) resolve(message.quadrillePlan);
    });
    child.on('error', reject).once('close', () => reject(new UserError('The code ended its process while loading.')));
  });
}

/** The other end of `requestPlan`. */
export async function answerWithPlan(modules: string[], settings: AppSettings): Promise<void> {
  const [imports] = await once(process, 'message');
  const filesOf = await dependenciesIn(imports, settings);
  const replaced = (await describeModules(settings.app, modules)).filter(({ replacement }) => replacement);
  const names = [...(await wantedProcesses(settings, replaced)), ...modules];
  const quadrillePlan: Plan = names.map((name) => ({ name, files: [...new Set(filesOf(name))] }));
  await new Promise((sent) => process.send?.({ quadrillePlan }, sent));
}
