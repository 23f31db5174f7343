import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'uvu';
import { applyImport } from '../../../internal/drones/fleet-files/import.ts';
import { merge } from '../../../internal/drones/fleet-files/merge.ts';
import { readSource } from '../../../internal/drones/fleet-files/sources.ts';
import { DEMO_FLEET } from '../../../internal/drones/services/drone/fleet/demo-fleet.ts';
import { FleetIntake } from '../../../internal/drones/services/drone/fleet/intake.ts';
import { tempDir } from '../../support/scratch.ts';
import { fleetOf } from '../services/samples.ts';
import { box } from './maps.ts';

const running = fleetOf('d-1', 'd-2');

function inputOf(files: Record<string, any>, timeZone?: string) {
  const sources = Object.entries(files).map(([name, content]) => {
    const path = join(tempDir(), name);
    writeFileSync(path, typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content));
    return readSource(path);
  });
  return { sources, timeZone };
}

const imported = (files, fleet: any = running, timeZone?: string) =>
  merge({ fleet, demo: fleet === DEMO_FLEET }, inputOf(files, timeZone));

const PLACES = 'name,latitude,longitude,altitude\n"Café, north",47.5,-122.25,12.5\nMill,47.6,-122.1,\n';
const MODELS = 'id,maxWeightKg,maxSize,rangeKm,speedKmh,turnaroundMinutes';

test('a table gives the same entries however a spreadsheet saved it', () => {
  const places = [
    { name: 'Café, north', latitude: 47.5, longitude: -122.25, altitude: 12.5 },
    { name: 'Mill', latitude: 47.6, longitude: -122.1 },
  ];
  const tabs = '\ufeffname\tlat\tlng\talt\r\nCafé, north\t47,5\t-122,25\t12,5\r\nMill\t47,6\t-122,1\t\r\n';
  const saved = [
    PLACES,
    `\ufeff${PLACES.replaceAll('\n', '\r\n')}`,
    PLACES.replaceAll('\n', '\r'),
    Buffer.from(tabs, 'utf16le'),
    Buffer.from(tabs, 'utf16le').swap16(),
    'sep=;\nName;Latitude;Longitude;Altitude (m)\nCafé, north;47,5;-122,25;12,5\n;;;\nMill;47,6;-122,1\n;;;\n',
    'Our places,,\n\n Place , LAT , Long ,Altitude,Owner,,\n"Café, north", "47,5","−122,25","12,5",us,,\n\nMill,47.6,-122.1\n',
  ];
  for (const content of saved) assert.deepEqual(imported({ 'sheet.csv': content }), { ...running, places });
});

test('a bad table is refused with its row and cause', () => {
  const refused = [
    [`${PLACES}\nPier,north,1`, /sheet.csv: row 5: latitude: "north" is not a number/],
    [`${PLACES}mill,1,1`, /row 4: name: "mill" is used twice/],
    [`${PLACES}Pier,47,5,-122,2`, /row 4: it has more cells than there are headings/],
    [`${PLACES}"Pier,1,1`, /row 4: a quotation mark is not closed/],
    [Buffer.from(PLACES, 'latin1'), /line 2 is not text in UTF-8/],
    [`${MODELS}\nlight,2.5,Small,"1,200",60,5`, /row 2: rangeKm: "1,200" could have decimals or thousands/],
    [`${MODELS.replaceAll(',', ';')}\nlight;2,5;Small;1.200;60;5`, /row 2: rangeKm: "1.200" could have/],
    [`${MODELS},reservKm\nlight,2,Small,30,60,5,3`, /row 2: reservKm: .* did you mean reserveKm/],
    ['id,maxWeightKg,maxSize,range (miles),speedKmh,turnaroundMinutes\n', /models, it lacks a column for rangeKm/],
    ['id,model,depot\nd-1,jet,home', /row 2: model: no model is called "jet"/],
    ['id,model,depot\n', /it has no rows/],
    ['id,name,lat,lon\na,b,1,2', /depots or places/],
    ['id,lat,lon\nother,1,2', /The drone "d-1" would be left without its depot/],
    ['id,lat,lon,hours\nhome,1,2,Mo 08:00-10:00', /--time-zone is required/],
    ['a,b\n1,2', /no row has the headings of a table/],
    ['', /it is empty/],
    [`id,model,depot\nd-1,light,home\n\n${MODELS}\nlight,2,Small,30,60,5`, /rows 1 and 4 both have headings/],
    [`id,model\nd-1,light\n\n${PLACES}`, /rows 1 and 4 both have headings/],
    [`${PLACES}\nMore\nid,model,depot\nd-1,light,home`, /rows 1 and 6 both have headings/],
    [`Pier,1,2\n${PLACES}`, /row 1: it looks like an entry, but is above the headings/],
    ['d-1,light,home\nid,model,depot\nd-2,light,home', /row 1: it looks like an entry/],
  ] as const;
  for (const [content, cause] of refused) assert.throws(() => imported({ 'sheet.csv': content }), cause);
});

test('a table replaces its list, and an entry keeps the fields that have no column', () => {
  const open = imported({ 'a.csv': 'id,lat,lon,opening hours\nhome,1,2,Mo 8:00-18:00' }, running, 'Asia/Tokyo');
  const hours = [{ days: ['Mo'], from: '08:00', to: '18:00' }];
  const moved = imported({ 'depots.csv': 'name,lat,lon\nHome,3,4' }, open);
  assert.deepEqual(moved, {
    ...running,
    timeZone: 'Asia/Tokyo',
    depots: [{ id: 'Home', latitude: 3, longitude: 4, hours }],
  });
  assert.equal(imported({ 'a.csv': 'id,lat,lon,hours\nhome,3,4,' }, open).depots[0]!.hours, undefined);
});

test('files of one kind add up, and a whole new fleet drops the places of the demo', () => {
  const zone = (name) => ({
    type: 'Feature',
    properties: { name },
    geometry: { type: 'Polygon', coordinates: [box(0, 0, 1, 1)] },
  });
  const depot = { type: 'Feature', properties: { id: 'hub' }, geometry: { type: 'Point', coordinates: [2, 1] } };
  const files = {
    'north.csv': 'Drone ID,Model,Depot\nn-1,light,hub',
    'south.csv': 'depot,model,id\nhub,light,s-1',
    'm.csv': 'Model,Max weight (kg),Max size,Range (km),Speed (km/h),Turnaround (min)\nlight,2.500,small,30,60,5',
    'depots.geojson': { type: 'FeatureCollection', features: [depot] },
    'a.geojson': zone('A'),
    'b.json': { type: 'FeatureCollection', features: [zone('B')] },
  };
  const { drones, models, depots, places, zones } = imported(files, DEMO_FLEET);
  assert.deepEqual(
    drones.map(({ id }) => id),
    ['n-1', 's-1'],
  );
  assert.deepEqual(
    [models[0]!.maxWeightKg, depots, places],
    [2.5, [{ id: 'hub', latitude: 1, longitude: 2 }], undefined],
  );
  assert.deepEqual(
    zones!.features.map(({ properties }) => properties.name),
    ['A', 'B'],
  );
  assert.throws(() => imported({ 'zones.geojson': files['depots.geojson'] }), /its points have no area/);
});

const zoneAt = (east: number, name?: string) => ({
  properties: { name },
  geometry: { type: 'Polygon', coordinates: [box(east, 40, east + 1, 41)] },
});
const zoned = (...features) => imported({ 'zones.json': { features } });

test('a file that is named after a list is never taken for zones', () => {
  assert.throws(() => imported({ 'places.geojson': { features: [] } }), /it has no rows/);
  assert.throws(() => imported({ 'depots.geojson': { features: [zoneAt(1)] } }), /depots must be points/);
  assert.equal(imported({ 'depot-zones.geojson': { features: [zoneAt(1)] } }).zones!.features.length, 1);
});

test('an import removes zones only if it is told to', async () => {
  const fleet = zoned(zoneAt(1), zoneAt(3, 'Park'), zoneAt(5, 'Park'));
  const removing = [
    { features: [] },
    running,
    { features: [zoneAt(7), zoneAt(3, 'Park'), zoneAt(5, 'Park')] },
    { features: [zoneAt(1), zoneAt(3, 'Park')] },
  ];
  for (const content of removing) {
    const { service, directory } = overtakenBy({}, fleet);
    const input = inputOf({ 'a.json': content });
    await assert.rejects(applyImport(directory, input, false), /remove \d no-fly zones? .*--remove-zones/);
    assert.equal(service.fleet, fleet);
    assert.match((await applyImport(overtakenBy({}, fleet).directory, input, true)).notes.join(), /--remove-zones/);
    await applyImport(directory, { ...input, removeZones: true }, false);
    assert.notDeepEqual(service.fleet.zones, fleet.zones);
  }
  const edited = { features: [zoneAt(1, 'Now named'), zoneAt(3, 'Park'), zoneAt(6, 'Park')] };
  await applyImport(overtakenBy({}, fleet).directory, inputOf({ 'a.json': edited }), false);
});

/** A drone service whose fleet someone else changes just before the first attempt to replace it. */
function overtakenBy(theirs, fleet = running) {
  const intake = new FleetIntake();
  const service = { fleet, upload: '' };
  const answers = {
    fleet: () => ({ fleet: service.fleet, demo: false }),
    stageFleet: ({ text }) => Object.assign(service, { upload: text, fleet: { ...service.fleet, ...theirs } }),
    replaceFleet(change) {
      service.fleet = intake.take({ ...change, fleet: JSON.parse(service.upload) }, service.fleet);
    },
  };
  const directory: any = { bus: {}, call: async (_service, { name }, input) => answers[name](input) };
  return { service, directory };
}

test("an import keeps another operator's change to another list, and refuses to undo one to its own", async () => {
  const input = inputOf({ 'drones.csv': 'id,model,depot\nmine,light,home' });
  const other = overtakenBy({ places: [] });
  await applyImport(other.directory, input, false);
  assert.deepEqual(other.service.fleet, { ...fleetOf('mine'), places: [] });

  const same = overtakenBy({ drones: fleetOf('theirs').drones });
  await assert.rejects(applyImport(same.directory, input, false), /Someone else has just changed the drones/);
  assert.deepEqual(same.service.fleet, fleetOf('theirs'));
});

test.run();
