import assert from 'node:assert/strict';
import fc from 'fast-check';
import { test } from 'uvu';
import { kilometres, toCartesian } from '../../../internal/drones/services/drone/fleet/geodesy.ts';
import { requestFor } from '../../../internal/drones/services/drone/scheduling/request.ts';
import { type Drone, Roster } from '../../../internal/drones/services/drone/scheduling/roster.ts';
import { schedule } from '../../../internal/drones/services/drone/scheduling/scheduler.ts';
import { type Booking, SIZES } from '../../../streams/delivery/booking.ts';
import { at, bookingOf, DAY, HOUR, MINUTE, START } from './samples.ts';

const km = (from, to) => kilometres(toCartesian(from), toCartesian(to));

/** What one drone could offer, found by trying each moment at which it comes free. */
function bid({ model, depot, calendar, standing }: Drone, fleet: Drone[], booking: Booking, now: number) {
  const { pickupLocation, dropOffLocation, packageInfo } = booking;
  if (packageInfo.weight > model.maxWeightKg || SIZES.indexOf(packageInfo.size) > SIZES.indexOf(model.maxSize))
    return 'too_heavy';
  const legs = [km(depot, pickupLocation), km(pickupLocation, dropOffLocation), km(dropOffLocation, depot)];
  if (legs[0]! + legs[1]! + legs[2]! > model.rangeKm) return 'out_of_range';
  if (standing.grounded) return 'no_capacity';
  const [approach, carrying, home] = legs.map((leg) => (leg / model.speedKmh) * HOUR) as [number, number, number];
  const wanted = Math.max(now, Date.parse(booking.pickupTime ?? '') || 0);
  const pickupFrom = (second: number) => Math.max(wanted, Math.round(second * 1000 + approach));
  const ideal = Math.max(Math.ceil(now / 1000), Math.floor((wanted - approach) / 1000));
  const ready = pickupFrom(ideal) + Math.round(carrying) + home + model.turnaroundMinutes * MINUTE;
  const length = Math.max(1, Math.ceil(ready / 1000) - ideal);
  const from = [ideal, ...calendar.slots.map(({ to }) => to).filter((to) => to > ideal)].find((start) =>
    calendar.slots.every((slot) => slot.to <= start || slot.from >= start + length),
  )!;
  const pickupAt = pickupFrom(from);
  const dropOffAt = pickupAt + Math.round(carrying);
  if (pickupAt > wanted + DAY) return 'no_capacity';
  if (dropOffAt > Date.parse(booking.deadline ?? '')) return 'deadline_unreachable';
  const size = SIZES.indexOf(model.maxSize);
  const loads = new Set(fleet.map((one) => one.model.maxWeightKg * 10 + SIZES.indexOf(one.model.maxSize)));
  const smallerLoads = [...loads].filter((load) => load < model.maxWeightKg * 10 + size).length;
  const score = (booking.expedited ? dropOffAt : pickupAt) + smallerLoads * MINUTE;
  const rank = [score, model.maxWeightKg, size, model.rangeKm, legs[0]!];
  const to = Math.max(from + 1, Math.ceil((dropOffAt + home + model.turnaroundMinutes * MINUTE) / 1000));
  return { rank, from, to, pickupAt, dropOffAt };
}

const compare = (a: number[], b: number[]) =>
  a.map((value, i) => value - b[i]!).find((difference) => difference !== 0) ?? 0;

const upTo = (max: number) => fc.noBias(fc.integer({ min: 0, max }));
const point = fc.record({ latitude: upTo(200).map((n) => 47 + n / 1000), longitude: upTo(200).map((n) => n / 1000) });
const model = fc.record({
  maxWeightKg: fc.constantFrom(1, 5, 20),
  maxSize: fc.constantFrom(...SIZES),
  speedKmh: fc.constantFrom(30, 70, 120),
  turnaroundMinutes: fc.constantFrom(0, 5, 600),
});
const fleet = fc
  .tuple(
    fc.array(point, { minLength: 1, maxLength: 5 }),
    fc.array(model, { minLength: 1, maxLength: 3 }),
    fc.array(fc.tuple(fc.nat(), fc.nat()), { minLength: 1, maxLength: 8 }),
  )
  .map(([depots, models, drones]) => ({
    depots: depots.map((depot, i) => ({ id: `${i}`, ...depot })),
    models: models.map((model, i) => ({ id: `${i}`, rangeKm: 60 - 15 * i, ...model })),
    drones: drones.map(([depot, model], i) => ({
      id: `${i}`,
      depot: `${depot % depots.length}`,
      model: `${model % models.length}`,
    })),
  }));
const step = fc.record({
  wait: upTo(MINUTE),
  release: fc.option(fc.nat(), { freq: 2 }),
  toggle: fc.oneof({ weight: 9, arbitrary: fc.constant(null) }, { weight: 1, arbitrary: fc.nat() }),
  pickupLocation: point,
  dropOffLocation: point,
  pickupTime: fc.oneof(fc.constant(null), upTo(3 * HOUR).map(at), upTo(7 * DAY).map(at)),
  deadline: fc.oneof({ weight: 3, arbitrary: fc.constant(null) }, { weight: 1, arbitrary: upTo(6 * HOUR).map(at) }),
  expedited: fc.boolean(),
  packageInfo: fc.record({ weight: fc.constantFrom(0, 1, 5), size: fc.constantFrom('Small', 'Small', 'Medium') }),
});

test('the scheduler picks what trying every drone and every gap would pick', () => {
  const seen = new Set<string>();
  const property = fc.property(fleet, fc.array(step, { minLength: 20, maxLength: 50 }), (file, steps) => {
    const roster = new Roster(file);
    const drones = [...roster.drones.values()];
    for (const drone of drones) drone.standing = { grounded: false, passedOver: false };
    let now = START;
    for (const [id, { wait, release, toggle, ...wishes }] of steps.entries()) {
      now += wait;
      const chosen = drones[(toggle ?? release ?? 0) % drones.length]!;
      const { calendar, standing } = chosen;
      if (toggle !== null) chosen.standing = { ...standing, grounded: !standing.grounded };
      else if (release !== null && calendar.slots[0])
        calendar.release(calendar.slots[release % calendar.slots.length]!);

      const booking = bookingOf(`${id}`, wishes);
      const bids = drones.map((drone) => bid(drone, drones, booking, now));
      const [best] = bids.filter((one) => typeof one !== 'string').sort((a, b) => compare(a.rank, b.rank));
      const request = requestFor(roster, booking, now);
      const found = 'code' in request ? { failure: request } : schedule(roster, request, now, 'regular');
      const offer = 'failure' in found ? found.failure : { drone: found.drone, ...found.timing };
      seen.add('code' in offer ? offer.code : 'offer');
      if ('code' in offer) {
        const code = ['deadline_unreachable', 'no_capacity', 'out_of_range', 'too_heavy'].find((one) =>
          bids.includes(one),
        );
        // With no drone free, a deadline that even a free one would miss is the more useful answer.
        const hopeless = code === 'no_capacity' && booking.deadline && offer.code === 'deadline_unreachable';
        assert.deepEqual([best, hopeless ? code : offer.code], [undefined, code]);
      } else {
        const { drone, from, to, pickupAt, dropOffAt } = offer;
        assert.deepEqual(bid(drone, drones, booking, now), { rank: best?.rank, from, to, pickupAt, dropOffAt });
        drone.calendar.hold({ id, from, to });
      }
    }
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
  assert.equal(seen.size, 5, `only these came up: ${[...seen]}`);
});

test.run();
