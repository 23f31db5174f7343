import type { Gateway } from '../gateway.ts';
import type { Route } from '../route.ts';

export const observingRoutes = (_gateway: Gateway): Route[] => [];
