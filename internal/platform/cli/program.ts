import { Command } from 'commander';
import { UserError } from '../../runtime/api/errors.ts';
import { VERSION } from '../../runtime/version.ts';
import { type App, type AppSettings, isServiceOf } from '../app/application.ts';
import {
  flagOf,
  helpOf,
  isOnOrOff,
  readSettings,
  SETTINGS,
  type SettingTable,
  variableOf,
  withFlags,
} from '../config/settings.ts';

export type Cli = ReturnType<typeof createCli>;

/** Takes the place of an application whose code does not load. */
export const UNLOADED: App = { name: 'unloaded', services: [] };

/** Every command takes every setting, so that one set of flags or variables serves them all. */
export function createCli(
  { app, appModule, defaultApp }: Pick<AppSettings, 'app' | 'appModule' | 'defaultApp'>,
  projectData?: string,
) {
  const program: Command = new Command('quadrille')
    .description(app.summary ?? `The application ${app.name}, as a choreography.`)
    .version(VERSION)
    .configureHelp({ showGlobalOptions: true })
    .addHelpText('afterAll', '\nEach setting is also a variable: --log-level is QUADRILLE_LOG_LEVEL.')
    .option('--app <module>', 'the application to work on');

  const table: SettingTable = { ...SETTINGS, ...app.settings };
  const switches: string[] = [];
  for (const [name, setting] of Object.entries(table)) {
    program.option(`${flagOf(name)} ${setting.value}`, helpOf(setting));
    if (!setting.value.startsWith('[')) continue;
    switches.push(flagOf(name));
    program.option(`--no-${flagOf(name).slice(2)}`, `the same as ${flagOf(name)}=false`);
  }

  function settings(): AppSettings {
    const data = process.env[variableOf('data')]?.trim() || projectData;
    const values = readSettings(withFlags(process.env, { data, ...program.opts(), app: appModule }), app.settings);
    const { cell } = values;
    if (cell && (isServiceOf(app, cell) || app.plainSubjects?.includes(cell))) {
      throw new UserError(`--cell (QUADRILLE_CELL) must not be "${cell}", which the application uses in its subjects.`);
    }
    return { ...values, app, appModule, defaultApp };
  }

  program.hook('preAction', async (_, command) => {
    if (command.name() === 'init' || app === UNLOADED) return;
    // These read only the application's code, so the folder matters only as a sign that --app was forgotten.
    if (appModule && (command.name() === 'permissions' || command.opts().offline)) return;
    const current = settings();
    (await import('../app/folder-owner.ts')).refuseOtherApp(current.data, current);
  });

  /** Commander would take any word after a switch as its value, even the command. */
  const spelledOut = (word: string, i: number, argv: string[]) =>
    switches.includes(word) && !isOnOrOff(argv[i + 1] ?? '') ? `${word}=true` : word;

  return { program, app, settings, parse: (argv: string[]) => program.parseAsync(argv.map(spelledOut)) };
}

export const JSON_FLAG = ['--json', 'print JSON, for scripts'] as const;

/** For a flag that may be given more than once. */
export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];
