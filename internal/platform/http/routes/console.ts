import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { type Route, route } from '../route.ts';

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  // With no policy allowed to make trusted markup, no string can become markup.
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
];

const HEADERS = {
  'content-security-policy': POLICY.join('; '),
  'x-content-type-options': 'nosniff',
  'x-frame-options': 'DENY',
  'referrer-policy': 'no-referrer',
  'cache-control': 'no-cache',
};

const shellFile = (name: string) => () => readFile(new URL(`../../../console/${name}`, import.meta.url));

/**
 * The application's views, with their import of `quadrille/console` pointed at the shell's bundle.
 * An import map would do the same, but it is an inline script, which the policy forbids.
 */
async function appModule(module: URL | undefined): Promise<string> {
  if (!module) return 'export const views = [];';
  return (await readFile(module, 'utf8')).replace(/(['"])quadrille\/console\1/g, '"./main.js"');
}

/** The optional stylesheet beside the module: views.css for views.js. */
async function appStyles(module: URL | undefined): Promise<string> {
  if (!module) return '';
  return readFile(new URL(module.href.replace(/(\.\w+)?$/, '.css')), 'utf8').catch((error) =>
    error.code === 'ENOENT' ? '' : Promise.reject(error),
  );
}

/** The console's files. They hold no data, so they need no key. Each is read on request, so a reload shows an edit. */
export function consoleRoutes(about: { console?: URL }): Route[] {
  const files: [path: string, type: string, read: () => Promise<Buffer | string>][] = [
    ['/', 'text/html', shellFile('index.html')],
    ['/console/main.js', 'text/javascript', shellFile('main.js')],
    ['/console/styles.css', 'text/css', shellFile('styles.css')],
    ['/console/icon.svg', 'image/svg+xml', shellFile('icon.svg')],
    ['/console/app.js', 'text/javascript', () => appModule(about.console)],
    ['/console/app.css', 'text/css', () => appStyles(about.console)],
  ];
  return files.map(([path, type, read]) =>
    route({
      method: 'GET',
      path,
      summary: 'The console',
      audience: 'anyone',
      answer: type,
      answerHeaders: { ETag: 'For If-None-Match' },
      statuses: { 304: 'It has not changed' },
      hidden: path !== '/',
      async handle({ request, reply }) {
        const content = await read();
        const etag = `"${createHash('sha256').update(content).digest('base64url')}"`;
        reply.headers({ ...HEADERS, etag });
        if (request.headers['if-none-match'] === etag) return reply.code(304).send();
        return reply.type(`${type}; charset=utf-8`).send(content);
      },
    }),
  );
}
