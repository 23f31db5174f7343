import type { Gateway } from '../gateway.ts';
import type { Route } from '../route.ts';

export const consoleRoutes = (_gateway: Gateway): Route[] => [];
