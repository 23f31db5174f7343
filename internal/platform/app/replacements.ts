import type { ServiceDescription } from '../../runtime/api/description.ts';
import { UserError } from '../../runtime/api/errors.ts';
import { checkSchemas } from '../inspect/compatibility.ts';
import { checkContract } from '../inspect/contract.ts';
import { type Finding, lineOf } from '../inspect/finding.ts';
import type { App } from './application.ts';
import { describeApp, merged } from './descriptions.ts';

/** How each replacement among the services falls short of the application's own service. */
export async function checkReplacements(app: App, services: ServiceDescription[]): Promise<Finding[]> {
  const originals = await describeApp(app);
  return services.flatMap((service) => {
    const original = originals.find(({ name }) => name === service.name);
    const others = merged(originals, services).filter(({ name }) => name !== service.name);
    return service.replacement && original ? checkContract(service, original, others) : [];
  });
}

/** Refuses replacements with which the application's flow would stop. Gives their lesser faults. */
export async function admitReplacements(app: App, services: ServiceDescription[]): Promise<Finding[]> {
  const own = await describeApp(app);
  const known = checkSchemas(own).map(lineOf);
  const replacements = services.filter(({ replacement }) => replacement);
  const unreadable = checkSchemas(merged(own, replacements)).filter((finding) => !known.includes(lineOf(finding)));
  const breaches = await checkReplacements(app, replacements);
  const fatal = [...breaches.filter((it) => it.severity === 'fatal'), ...unreadable.filter((it) => !it.severity)];
  if (fatal[0]) throw new UserError(`${lineOf(fatal[0])} "quadrille check" shows all that the replacement lacks.`);
  return [...breaches, ...unreadable];
}
