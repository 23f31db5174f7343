/** The services that every booking passes through, in that order. */
export const BOOKING_SERVICES = ['ingestion', 'package', 'drone', 'delivery'];

/** The gateway's process runs the ingestion service, so either name means that service. */
export const serviceBehind = (name: string): string => (name === 'gateway' ? 'ingestion' : name);
