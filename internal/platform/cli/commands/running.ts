import { processNames } from '../../app/catalogue.ts';
import { modulesFrom } from '../../config/settings.ts';
import { type Cli, repeated } from '../program.ts';

export function addRunning({ program, settings, app }: Cli): void {
  program.commandsGroup('Running:');

  program
    .command('up')
    .description('start a private broker (unless NATS_URL is set), the gateway and every service')
    .option('--with <module>', 'also run the services in this module; may be repeated', repeated)
    .action(async (options) => {
      const { up } = await import('../../supervisor/up.ts');
      await up(process.argv[1] as string, modulesFrom(options.with, settings()), settings());
    });

  program
    .command('dev')
    .description('the same as "up", and restart the processes whose code you edit')
    .option('--with <module>', 'also run the services in this module; may be repeated', repeated)
    .action(async (options) => {
      const { dev } = await import('../../dev/dev.ts');
      await dev(process.argv[1] as string, modulesFrom(options.with, settings()), settings());
    });

  // `dev` runs this in a new process after each save.
  program.command('plan-processes [module...]', { hidden: true }).action(async (modules) => {
    await (await import('../flow.ts')).refuseCycles(modules, settings());
    await (await import('../../dev/plan.ts')).answerWithPlan(modules, settings());
  });

  // `up` runs this in a process of its own, so that it never loads the modules itself.
  program
    .command('check-cycles [module...]', { hidden: true })
    .action(async (modules) => (await import('../flow.ts')).checkForUp(modules, settings()));

  program
    .command('run')
    .description('run services in this process')
    .argument('<service...>', `${processNames(app).join(', ')}, or the path of a module`)
    .action(async (names) => (await import('../../run/run.ts')).run(names, settings()));

  program
    .command('broker')
    .description('run only the private broker')
    .action(async () => (await import('../broker.ts')).runBroker(settings()));
}
