// Deliveries as CSV that a spreadsheet opens as it is meant.
import { stringify } from 'csv-stringify/sync';
import type { Place } from '../../../streams/delivery/place.ts';
import type { DeliveryView } from './delivery-views.ts';

type Column = (delivery: DeliveryView) => string | number | boolean | null | undefined;

const FORMULA = String.raw`(?=[\s"]*[=+\-@＝＋－＠])`;
/** Where the list separator is a semicolon, a spreadsheet also starts a cell after one, and after a quoted line break. */
const FORMULA_START = new RegExp(String.raw`^(?=[\t\r])|(?:^|;|\r(?!\n)|\n)${FORMULA}`, 'g');
const FORMULA_IN_JSON = new RegExp(`;${FORMULA}`, 'g');

const asText = (text: string) => text.replace(FORMULA_START, "$&'");

function placeColumns(name: string, placeOf: (delivery: DeliveryView) => Place | undefined): Record<string, Column> {
  const part = (read: (place: Place) => string | number | undefined) => (delivery: DeliveryView) => {
    const place = placeOf(delivery);
    return place && read(place);
  };
  return {
    [`${name}Place`]: part((place) => (typeof place === 'string' ? place : undefined)),
    [`${name}Latitude`]: part((place) => (typeof place === 'string' ? undefined : place.latitude)),
    [`${name}Longitude`]: part((place) => (typeof place === 'string' ? undefined : place.longitude)),
  };
}

const COLUMNS: Record<string, Column> = {
  deliveryId: (it) => it.deliveryId,
  ownerId: (it) => it.ownerId,
  status: (it) => it.status,
  createdAt: (it) => it.createdAt,
  packageId: (it) => it.packageInfo.packageId,
  size: (it) => it.packageInfo.size,
  weight: (it) => it.packageInfo.weight,
  tag: (it) => it.packageInfo.tag,
  ...placeColumns('pickup', (it) => it.pickupLocation),
  ...placeColumns('dropOff', (it) => it.dropOffLocation),
  pickupTime: (it) => it.pickupTime,
  deadline: (it) => it.deadline,
  expedited: (it) => it.expedited,
  confirmationRequired: (it) => it.confirmationRequired,
  droneId: (it) => it.droneId,
  distanceKm: (it) => it.distanceKm,
  pickupETA: (it) => it.pickupETA,
  deliveryETA: (it) => it.deliveryETA,
  pickedUpAt: (it) => it.pickedUpAt,
  completedAt: (it) => it.completedAt,
  late: (it) => it.late ?? false,
  failureCode: (it) => it.failure?.code,
  failureMessage: (it) => it.failure?.message,
  resolution: (it) => it.resolution?.outcome,
  trackingUrl: (it) => it.trackingUrl,
  // JSON has an escape of its own, which leaves the value as it was.
  metadata: (it) => it.metadata && JSON.stringify(it.metadata).replace(FORMULA_IN_JSON, '\\u003b'),
};

const OPTIONS = {
  record_delimiter: '\r\n',
  quoted_match: /[\r\n;\t]/,
  cast: { string: asText, boolean: String },
};

/** Without the byte order mark, Excel would not read the file as UTF-8. */
export const CSV_HEADER = stringify([Object.keys(COLUMNS)], { ...OPTIONS, bom: true });

export const csvRows = (deliveries: DeliveryView[]): string =>
  stringify(
    deliveries.map((delivery) => Object.values(COLUMNS).map((column) => column(delivery))),
    OPTIONS,
  );
