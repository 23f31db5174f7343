import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { match } from 'ts-pattern';
import { messageOf, UserError } from '../../runtime/api/errors.ts';
import type { AppSettings } from '../app/application.ts';
import { supervise } from '../supervisor/supervise.ts';
import { TEXT_LOG_ENV } from '../telemetry/logger.ts';
import type { Imports } from './imports.ts';
import { requestPlan } from './plan.ts';
import { complain } from './problems.ts';
import { Processes } from './processes.ts';
import { watchSources } from './sources.ts';

/** An editor may save several files, or one file in several steps. */
const QUIET_MS = 100;

/** Runs the system as `up` does, and restarts the processes that a save affects. Code that does not load stops nothing. */
export async function dev(script: string, added: string[], settings: AppSettings): Promise<void> {
  const modules = [...new Set(added.map((path) => resolve(path)))];
  const watched = settings.appModule ? [settings.appModule, ...modules] : modules;
  const missing = watched.find((path) => !existsSync(path));
  if (missing) throw new UserError(`There is no file ${missing}.`);
  if (watched.length === 0) {
    throw new UserError(
      'There is no code to watch. Make a project with "quadrille init DIR", or name a module with --app or --with.',
    );
  }

  await supervise(modules, { ...settings, env: { ...settings.env, ...TEXT_LOG_ENV } }, async (supervisor) => {
    const processes = new Processes(script, supervisor, resolve(settings.data));
    /** The changes that no plan has taken account of yet. */
    const changed = new Set<string>();
    let latest = new AbortController();
    let updates = Promise.resolve();

    async function update(imports: Imports, signal: AbortSignal): Promise<void> {
      const plan = await requestPlan({ script, modules, imports, env: supervisor.env, signal });
      signal.throwIfAborted();
      const files = new Set(changed);
      changed.clear();
      await processes.follow(plan, files);
    }

    const stopWatching = await watchSources(watched, (sources) => {
      latest.abort();
      latest = new AbortController();
      const { signal } = latest;
      if (sources.kind === 'sound') for (const file of sources.changed) changed.add(file);
      const act = () =>
        match(sources)
          .with({ kind: 'sound' }, ({ imports }) => update(imports, signal))
          .with({ kind: 'broken' }, ({ errors }) => complain(errors))
          .exhaustive();
      updates = updates
        .then(() => sleep(QUIET_MS, undefined, { signal }))
        .then(act)
        .catch((error) => void (signal.aborted || complain([messageOf(error)])));
    });

    try {
      await Promise.race([supervisor.bus?.connectPatiently(), supervisor.stopped]);
      await supervisor.stopped;
    } finally {
      await stopWatching();
      latest.abort();
      await Promise.all([processes.stop(), updates]);
    }
  });
}
