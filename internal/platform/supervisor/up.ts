import { resolve } from 'node:path';
import type { AppSettings } from '../app/application.ts';
import { processNames } from '../app/catalogue.ts';
import { print } from '../config/terminal.ts';
import { Child } from './child.ts';
import { checkCycles } from './cycle-check.ts';
import { supervise } from './supervise.ts';

/** Starts the broker and every service, one process each, and keeps them running. It takes no part in the flow. */
export async function up(script: string, modules: string[], settings: AppSettings): Promise<void> {
  const paths = [...new Set(modules.map((path) => resolve(path)))];
  await supervise(paths, settings, async ({ env, log, bus, stopped, greet }) => {
    const hasUserCode = paths.length > 0 || settings.appModule !== undefined;
    const replaced = hasUserCode ? await Promise.race([checkCycles(script, paths, env), stopped]) : [];
    if (!replaced) return;
    const names = [...(await wantedProcesses(settings, replaced)), ...paths];
    const children = names.map((name) => new Child(name, { script, env, log, bus }));
    try {
      const ready = Promise.all([...children.map((child) => child.start()), bus?.connectPatiently()]);
      const [url] = (await Promise.race([ready, stopped])) ?? [];
      if (url) {
        print(...replaced.map(({ name, replacement }) => `${replacement} runs in the place of ${name}.`));
        await greet(url);
      }
      await stopped;
    } finally {
      await Promise.all(children.map((child) => child.stop()));
    }
  });
}

/** The application's processes, without the replaced services and the workers that these settings turn off. */
export async function wantedProcesses(settings: AppSettings, replaced: readonly { name: string }[]): Promise<string[]> {
  const workers = await Promise.all(
    (settings.app.workers ?? []).map(async (it) => (((await it.isWanted?.(settings)) ?? true) ? [] : it.name)),
  );
  const unwanted = [...workers.flat(), ...replaced.map(({ name }) => name)];
  return processNames(settings.app).filter((name) => !unwanted.includes(name));
}
