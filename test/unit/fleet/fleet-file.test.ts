import assert from 'node:assert/strict';
import { test } from 'uvu';
import { fleetFile } from '../../../internal/drones/services/drone/fleet/fleet.ts';
import { validate } from '../../../internal/runtime/api/json.ts';
import { fleetOf } from '../services/samples.ts';
import { box } from './maps.ts';

const base = fleetOf('d-1');
const read = (changes) => validate(fleetFile, { ...base, timeZone: 'Europe/Paris', ...changes });
const withModel = (fields) => read({ models: [{ ...base.models[0], ...fields }] }).models[0]!;
const hoursOf = (hours) => read({ depots: [{ ...base.depots[0], hours }] }).depots[0]!.hours;
const zonesOf = (...features) => read({ zones: { type: 'FeatureCollection', features } }).zones!.features;
const square = { type: 'Polygon', coordinates: [[...box(2, 48, 2.1, 48.1), [2, 48]]] };
const WEEKDAYS = ['Mo', 'Tu', 'We', 'Th', 'Fr'];

test('$schema and demo are passed over, and a place keeps its altitude', () => {
  const places = [{ name: 'Roof', latitude: 1, longitude: 2, altitude: 30 }];
  assert.deepEqual(validate(fleetFile, { $schema: './fleet.schema.json', demo: true, ...base, places }), {
    ...base,
    places,
  });
});

test('an optional field may be empty or spelt with separators, and a misspelt one is refused', () => {
  assert.deepEqual(withModel({ reserveKm: null, pickupMinutes: '', notes: 'new' }), base.models[0]);
  assert.equal(withModel({ drop_off_minutes: '2' }).dropOffMinutes, 2);
  for (const name of ['reservKm', 'reserve', 'pickupMins'])
    assert.throws(() => withModel({ [name]: 1 }), /did you mean/);
  assert.throws(() => withModel({ reserveKm: 30 }), /models.0.reserveKm: must be less than rangeKm/);
  assert.throws(() => read({ zone: [] }), /zone: is not a known field/);
});

test('hours need a time zone that has one meaning', () => {
  const depots = [{ ...base.depots[0], hours: 'Mo 8-18' }];
  assert.throws(() => read({ depots, timeZone: null }), /timeZone: is required when there are opening hours/);
  for (const timeZone of ['EST', 'Europe/Pariss', '+02:00']) assert.throws(() => read({ timeZone }), /not a time zone/);
});

test('hours are read as people write them', () => {
  const written = [
    [{ days: WEEKDAYS, from: '08:00', to: '18:00' }],
    [{ Days: ['Friday', 'mon-THURS'], From: '8:00', To: '18:00:00' }],
    { days: 'weekdays', from: '8 am', to: '6pm' },
    'Mo-Fr 08:00-18:00',
    'Mon. – Fri.: 8.00 – 18.00',
    'Monday to Friday 8 a.m. to 6 p.m.',
  ];
  for (const hours of written) assert.deepEqual(hoursOf(hours), written[0]);
  assert.deepEqual(hoursOf('Sa-Mo 22:00-02:00, 06:00-00:00; We 12am-12pm'), [
    { days: ['Mo', 'Sa', 'Su'], from: '22:00', to: '02:00' },
    { days: ['Mo', 'Sa', 'Su'], from: '06:00', to: '24:00' },
    { days: ['We'], from: '00:00', to: '12:00' },
  ]);
});

test('a later rule for some of the days replaces their hours, and one after a comma adds to them', () => {
  assert.deepEqual(hoursOf('Mo-Fr 08:00-18:00; We 08:00-10:00, 11:00-12:00'), [
    { days: ['Mo', 'Tu', 'Th', 'Fr'], from: '08:00', to: '18:00' },
    { days: ['We'], from: '08:00', to: '10:00' },
    { days: ['We'], from: '11:00', to: '12:00' },
  ]);
  assert.deepEqual(hoursOf('Mo-Fr 8-12, We 14-18'), [
    { days: WEEKDAYS, from: '08:00', to: '12:00' },
    { days: ['We'], from: '14:00', to: '18:00' },
  ]);
});

test('hours that are unclear are refused', () => {
  const refused = [
    [[], /always or never/],
    ['Mo-Fr 9-5', /morning or afternoon/],
    ['Mo-Fr 1-5pm', /morning or afternoon/],
    [[{ from: '9:00', to: '5:00' }], /morning or afternoon/],
    ['Mo-Fr 9-12, 2-6', /"2-6" could be morning or afternoon/],
    ['Mo-Fr 9:00-12:00, 2:00-6:00', /morning or afternoon/],
    ['Mo-Fr 09:00-12:00, 02:00-06:00', /morning or afternoon/],
    ['Mo-Fr 8-10', /morning or afternoon/],
    ['Mo-Fr 08:00-12:00; We 14:00-18:00', /for We could replace .* or add/],
    ['We 08:00-12:00; Mo-Sa 08:00-18:00', /could replace .* or add/],
    ['Mo-Sa 08:00-18:00, We 08:00-12:00', /could replace .* or add/],
    [['Mo-Sa 08:00-18:00', 'We 08:00-12:00'], /could replace .* or add/],
    ['Mo-Fr', /not hours like/],
    ['T 08:00-09:00', /"t" is not a day/],
    [[{ days: [1], from: '08:00', to: '09:00' }], /are not days/],
    [[{ days: [], from: '08:00', to: '09:00' }], /names no day/],
    [[{ from: '08:00', to: '08:00' }], /for a whole day/],
    [[{ from: '08:00', to: '24:30' }], /not a time of day/],
    [[{ day: 'Mo', from: '08:00', to: '09:00' }], /"day" is not a known field/],
  ] as const;
  for (const [hours, cause] of refused) assert.throws(() => hoursOf(hours), cause);
});

test("an authority's zones are reduced to what planning needs, in a form that reads back the same", () => {
  const layer = { lower: 50, lowerReference: 'AGL', upper: 150, upperReference: 'AGL', uom: 'm' };
  const circle = { type: 'Point', coordinates: [3, 48], extent: { subType: 'Circle', radius: 400 } };
  const schedule = [{ day: ['SAT', 'SUN'], startTime: '09:00:00.00+0100', endEvent: 'SS' }];
  const features = zonesOf(
    {
      geometry: {
        type: 'GeometryCollection',
        geometries: [
          { ...square, layer },
          { ...circle, layer },
        ],
      },
      properties: {
        name: [{ text: 'Airfield', lang: 'en-GB' }],
        type: 'CONDITIONAL',
        limitedApplicability: [{ schedule }],
      },
    },
    { geometry: square, properties: { identifier: 'OPEN1', type: 'NO_RESTRICTION' } },
    { geometry: { ...square, coordinates: [box(2, 48, 2.1, 48.1)] }, properties: { identifier: 'P7', type: 'USPACE' } },
  );
  const limitedApplicability = [{ schedule: [{ day: ['SAT', 'SUN'], startTime: '09:00:00+01:00', endEvent: 'SS' }] }];
  assert.deepEqual(features, [
    {
      type: 'Feature',
      properties: { name: 'Airfield', limitedApplicability },
      geometry: { type: 'GeometryCollection', geometries: [square, circle] },
    },
    { type: 'Feature', properties: { name: 'P7' }, geometry: square },
  ]);
  assert.deepEqual(zonesOf(...features), features);
});

test('a bad zone is refused with its number, name and cause', () => {
  const polygon = (ring) => ({ type: 'Polygon', coordinates: [ring] });
  const refused = [
    [null, {}, /has no geometry/],
    [{ type: 'LineString', coordinates: box(0, 0, 1, 1) }, {}, /"LineString" has no area/],
    [{ type: 'Point', coordinates: [1, 2] }, {}, /"Point" has no area/],
    [polygon(box(47, -122, 48, -121)), {}, /longitude first/],
    [polygon(box(550_000, 5e6, 551_000, 6e6)), {}, /WGS 84/],
    [polygon(box(0, 0, 1, 1).slice(2)), {}, /three corners/],
    [polygon(box(-100, 0, 100, 1)), {}, /either way/],
    [polygon(box(-180, 80, 180, 81)), {}, /either way/],
    [square, { from: '2030-01-01T08:00' }, /from: .* has no offset/],
    [square, { from: '2030-01-02T08:00Z', until: '2030-01-01T08:00Z' }, /until must be after from/],
    [square, { limitedApplicability: [{ schedule: [{ day: ['ANY'], startTime: '08:00' }] }] }, /with an offset/],
  ] as const;
  for (const [geometry, properties, cause] of refused) {
    const zone = { geometry, properties: { name: 'Park', ...properties } };
    assert.throws(
      () => zonesOf({ geometry: square }, zone),
      new RegExp(`zones: feature 2 \\("Park"\\): .*${cause.source}`),
    );
  }
});

test.run();
