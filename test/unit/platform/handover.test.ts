import { equal, ok, rejects } from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { test } from 'uvu';
import { Outages, untilAnswered } from '../../../internal/platform/inspect/handover.ts';
import { NoResponders, Rejection, Unavailable } from '../../../internal/runtime/api/errors.ts';

const PATIENT = { timeout: 10_000, failsFast: false };
const nobody = () => Promise.reject(new NoResponders('nobody'));
const silence = () => new Promise<never>(() => {});
let keepAlive: NodeJS.Timeout;

// A waiting call does not keep its process alive.
test.before(() => {
  keepAlive = setInterval(() => {}, 1000);
});
test.after(() => clearInterval(keepAlive));

/** Makes these attempts in turn, and then repeats the last. */
const inTurn =
  (...attempts: (() => Promise<string>)[]) =>
  () =>
    (attempts.length > 1 ? attempts.shift() : attempts[0])!();

test('it says that a call had no effect only if no attempt can have arrived', async () => {
  const brief = { timeout: 150, failsFast: false };
  await rejects(untilAnswered(nobody, brief), NoResponders);
  const isInDoubt = (error) => error instanceof Unavailable && !(error instanceof NoResponders);
  const cutOff = () => Promise.reject(new Unavailable('the broker is unreachable'));
  await rejects(untilAnswered(inTurn(cutOff, nobody), brief), isInDoubt);
  await rejects(untilAnswered(silence, brief), isInDoubt);
});

test('a refusal is final, unless a later attempt is under way and may take effect', async () => {
  const refusal = () => Promise.reject(new Rejection('no'));
  await rejects(
    untilAnswered(
      inTurn(nobody, refusal, async () => 'done'),
      PATIENT,
    ),
    Rejection,
  );

  let refuseFirst = (_error: Error) => {};
  const slow = () => new Promise<string>((_, reject) => (refuseFirst = reject));
  const second = () => {
    refuseFirst(new Rejection('no'));
    return new Promise<string>((resolve) => setImmediate(resolve, 'done'));
  };
  equal(await untilAnswered(inTurn(slow, second), PATIENT), 'done');
});

test('a refusal that takes longer than the wait between attempts still arrives', async () => {
  const slowRefusal = () => sleep(1600).then(() => Promise.reject(new Rejection('no')));
  await rejects(untilAnswered(slowRefusal, PATIENT), Rejection);
});

test('once a call has waited in vain, others fail at once until the service answers', async () => {
  const outages = new Outages();
  outages.noteFailure('till', 2000);
  ok(!outages.isDown('till'));
  outages.noteFailure('till', 15_000);
  ok(outages.isDown('till') && !outages.isDown('stock'));
  await rejects(
    untilAnswered(
      inTurn(nobody, async () => 'done'),
      { ...PATIENT, failsFast: true },
    ),
    NoResponders,
  );
  outages.noteAnswer('till');
  ok(!outages.isDown('till'));
});

test.run();
