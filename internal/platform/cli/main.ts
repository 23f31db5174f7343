import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { isRejection, isUnavailable, UserError } from '../../runtime/api/errors.ts';
import type { App } from '../app/application.ts';
import { loadApp } from '../app/catalogue.ts';
import { findProject } from '../config/project.ts';
import { variableOf } from '../config/settings.ts';
import { printable } from '../config/terminal.ts';
import { report, supervisorPid } from '../run/supervision.ts';
import { addApplication } from './commands/application.ts';
import { addDeploying } from './commands/deploying.ts';
import { addExtending } from './commands/extending.ts';
import { addObserving } from './commands/observing.ts';
import { addOperating } from './commands/operating.ts';
import { addRunning } from './commands/running.ts';
import { createCli, UNLOADED } from './program.ts';

/** Runs the command line on the application that `--app` or the project names, or else on the default one. Then ends the process. */
export async function main(defaultApp: App): Promise<void> {
  // A reader that has had enough, such as `head`, is no error.
  process.stdout.on('error', () => {});
  try {
    // The application brings flags and commands of its own, so it is loaded before the arguments are parsed.
    const { named, data } = chooseApp();
    const appModule = named ? resolve(named) : undefined;
    let loadError: unknown;
    const app = await (named ? loadApp(named) : Promise.resolve(defaultApp)).catch((error) => {
      // `dev` shows the error itself, and waits for it to be mended.
      if (process.argv[2] !== 'dev') throw error;
      loadError = error;
      return UNLOADED;
    });
    const cli = createCli({ app, appModule, defaultApp }, data);
    // A flag that is unknown now may be one of the application's own.
    if (loadError)
      cli.program.exitOverride(() => {
        throw loadError;
      });
    for (const add of [addRunning, addObserving, addOperating, addExtending, addDeploying, addApplication]) add(cli);
    await cli.parse(process.argv);
  } catch (error) {
    if (!(error instanceof UserError || isRejection(error) || isUnavailable(error))) throw error;
    if (supervisorPid) await report({ kind: 'refused', reason: error.message });
    else console.error(`quadrille: ${printable(error.message)}`);
    process.exitCode = 1;
  }
  // A user's module may have left a timer or a socket open.
  process.stdout.write('', () => process.stderr.write('', () => process.exit()));
}

/** The application's module, and the project's data folder if it is the project that names the module. */
function chooseApp(): { named: string | undefined; data?: string | undefined } {
  if (process.argv[2] === 'init') return { named: undefined };
  const given = appFlagIn(process.argv) ?? process.env[variableOf('app')]?.trim();
  if (given) return { named: given };
  const project = findProject();
  if (project && !existsSync(project.app)) {
    throw new UserError(`package.json names the application ${project.app}, and there is no such file.`);
  }
  return { named: project?.app, data: project?.data };
}

function appFlagIn(argv: string[]): string | undefined {
  const i = argv.findLastIndex((word) => word === '--app' || word.startsWith('--app='));
  return argv[i] === '--app' ? argv[i + 1] : argv[i]?.slice('--app='.length);
}
