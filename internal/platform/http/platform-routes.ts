/** The routes that every gateway has, for checking an application's against them without loading the server. */
export const PLATFORM_ROUTES = Object.entries({
  GET: [
    '/',
    '/console/{file}',
    '/healthz',
    '/readyz',
    '/metrics',
    '/openapi.json',
    '/asyncapi.json',
    '/api/status',
    '/api/flow',
    '/api/trace/{key}',
    '/api/deadletters',
    '/api/deadletters/{id}',
    '/api/deadletters/{id}/outcome',
  ],
  POST: ['/api/deadletters/groups/{action}', '/api/deadletters/{id}/replay'],
  DELETE: ['/api/deadletters/{id}'],
}).flatMap(([method, paths]) => paths.map((path) => ({ method, path })));
