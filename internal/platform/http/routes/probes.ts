import { z } from 'zod';
import { Unavailable } from '../../../runtime/api/errors.ts';
import { whyNotReady } from '../../telemetry/readiness.ts';
import type { Gateway } from '../gateway.ts';
import { route } from '../route.ts';

const answer = z.object({ status: z.literal('ok') });

export const probeRoutes = ({ activeHost, bus, trouble }: Gateway) => [
  route({
    method: 'GET',
    path: '/healthz',
    summary: 'The process is alive',
    audience: 'anyone',
    answer,
    handle: () => ({ status: 'ok' }),
  }),
  route({
    method: 'GET',
    path: '/readyz',
    summary: 'The gateway can write its store, if it has one. It needs the broker only under failover',
    audience: 'anyone',
    answer,
    handle() {
      const reason = whyNotReady({ name: 'gateway', host: activeHost(), bus, trouble });
      if (reason) throw new Unavailable(reason);
      return { status: 'ok' };
    },
  }),
];
