import { duration, integer, invalid, onOrOff, type Settings, type ValuesOf } from '../platform/app/index.ts';

const HOST = /^([\w.-]+|(\d+(\.\d+){3}|[\da-f]*:[\da-f]*:[\da-f:.]*)(\/\d{1,3})?)$/i;

function hosts(text: string): string[] {
  const entries = text.split(/[\s,]+/).filter(Boolean);
  const plain = entries.every((entry) => HOST.test(entry));
  return plain ? entries : invalid('host names, addresses or CIDR ranges, with no scheme or port');
}

const keep = (text: string) => (/^(off|never|for ?ever)$/i.test(text.trim()) ? undefined : duration(text));

function webAddress(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  const isPlain = url && /^https?:$/.test(url.protocol) && url.href === url.origin + url.pathname;
  return isPlain ? url.href.replace(/\/+$/, '') : invalid('an address like https://drones.example.com');
}

export const SETTINGS = {
  fleet: { value: '<file>', read: String, help: 'the fleet file (default: the fleet last in use, or a demo)' },
  simulate: { value: '[on]', read: onOrOff, help: 'fly simulated drones (default: only for the demo fleet)' },
  bookingTimeout: { value: '<time>', read: duration, fallback: '15m', help: 'when a pending booking fails' },
  confirmationTimeout: { value: '<time>', read: duration, fallback: '1h', help: 'how long after drop-off to wait' },
  droneSilence: { value: '<time>', read: duration, fallback: '1m', help: 'when a silent drone is grounded' },
  keep: { value: '<time>', read: keep, help: 'erase a delivery this long after it has ended (default: never)' },
  maxBacklog: { value: '<n>', read: integer(1, 1e12), fallback: '1000000', help: 'unfinished bookings before 503' },
  publicUrl: {
    value: '<url>',
    read: webAddress,
    help: 'where recipients reach the gateway, for tracking links (default: its host and port)',
  },
  webhookAllow: {
    value: '<hosts>',
    read: hosts,
    fallback: '',
    help: 'private names, addresses or ranges that webhooks may use',
  },
};

export type DroneAppSettings = Settings & ValuesOf<typeof SETTINGS>;
