import { changesAnswered } from './changes-answered.ts';
import { noErrors } from './no-errors.ts';
import { noFalseBlame } from './no-false-blame.ts';
import { nothingLeft } from './nothing-left.ts';
import { oneEffect } from './one-effect.ts';
import { oneOutcome } from './one-outcome.ts';
import { packages } from './packages.ts';
import { reservations } from './reservations.ts';
import { trueOutcome } from './true-outcome.ts';

/** Causes come before their symptoms, as only the first violation is reported. */
export const INVARIANTS = [
  noErrors,
  oneEffect,
  nothingLeft,
  oneOutcome,
  trueOutcome,
  reservations,
  packages,
  changesAnswered,
  noFalseBlame,
];
