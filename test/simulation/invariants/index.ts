import { changesAnswered } from './changes-answered.ts';
import { clearOfZones } from './clear-of-zones.ts';
import { erased } from './erased.ts';
import { gated } from './gated.ts';
import { inOrder } from './in-order.ts';
import { noErrors } from './no-errors.ts';
import { noFalseBlame } from './no-false-blame.ts';
import { nothingLeft } from './nothing-left.ts';
import { oneEffect } from './one-effect.ts';
import { oneOutcome } from './one-outcome.ts';
import { packages } from './packages.ts';
import { pruned } from './pruned.ts';
import { reservations } from './reservations.ts';
import { sameIds } from './same-ids.ts';
import { trueEndings } from './true-endings.ts';
import { trueOutcome } from './true-outcome.ts';

/** Causes come before their symptoms, as only the first violation is reported. */
export const INVARIANTS = [
  noErrors,
  sameIds,
  oneEffect,
  inOrder,
  gated,
  erased,
  nothingLeft,
  oneOutcome,
  trueOutcome,
  trueEndings,
  clearOfZones,
  reservations,
  packages,
  changesAnswered,
  noFalseBlame,
  pruned,
];
