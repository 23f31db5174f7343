// The directions that imports may take. `main.ts` applies this to the source, as a part of `make lint`.
import { posix } from 'node:path';

/** From the bottom up. A file belongs to the longest entry that its path starts with, and imports only from those before. */
const LAYERS = [
  'streams/',
  ...[
    'version.ts',
    'api/',
    'index.ts',
    'bus/',
    'store/',
    'processing/',
    'routing/',
    'sync/',
    'admin/',
    'rebuild/',
    'host.ts',
    'replication/',
  ].map((part) => `internal/runtime/${part}`),
  ...[
    'config/',
    'broker/',
    'keys/',
    'inspect/',
    'data/',
    'client/',
    'telemetry/',
    'http/',
    'app/',
    'permissions/',
    'run/',
    'supervisor/',
    'dev/',
    'init/',
    'backup/',
    'ambassador/',
    'cli/',
    'index.ts',
  ].map((part) => `internal/platform/${part}`),
  'internal/testing/',
  'internal/index.ts',
  'internal/console/',
  'streams/delivery/',
  'internal/drones/',
  'cmd/',
];

/** What the package exports, and so all that the drone application may use. */
const PUBLIC = /^(streams\/|internal\/((runtime|platform|platform\/app|console)\/)?index\.tsx?$)/;
const SERVICE = /^internal\/drones\/services\/[^/]+\//;

function layerOf(path: string): number {
  const longest = LAYERS.filter((layer) => path.startsWith(layer)).sort((a, b) => b.length - a.length)[0];
  return LAYERS.indexOf(longest ?? '');
}

function objectionTo(file: string, specifier: string): string | undefined {
  const service = SERVICE.exec(file)?.[0];
  // Its path differs between the source and the build.
  if (specifier === 'quadrille/package.json') return undefined;
  if (/^quadrille(\/|$)/.test(specifier)) return 'inside the package, import by path';
  if (!specifier.startsWith('.')) {
    const isNats = /^(nats$|nats\/|@nats-io\/)/.test(specifier);
    return isNats && file.startsWith('internal/drones/') ? 'only the runtime talks to the broker' : undefined;
  }
  const target = posix.join(posix.dirname(file), specifier);
  const [from, to] = [layerOf(file), layerOf(target)];
  if (from < 0 || to < 0) return `${from < 0 ? file : target} is in no layer: add its folder to test/lint/layers.ts`;
  if (to > from) return `${LAYERS[from]} lies below ${LAYERS[to]}`;
  if (file.startsWith('streams/') && !target.startsWith('streams/')) return 'streams/ depends on none of its users';
  if (service && !target.startsWith(service) && !/^(streams\/|internal\/runtime\/index\.ts$)/.test(target)) {
    return 'a service uses only streams/ and runtime/index.ts, and knows the others by their events';
  }
  const isInside = target.startsWith('internal/drones/') || PUBLIC.test(target);
  return file.startsWith('internal/drones/') && !isInside
    ? 'an application uses only what the package exports'
    : undefined;
}

/** A call of `createRequire`, whose argument may itself hold a call. */
const CREATE_REQUIRE = String.raw`createRequire\s*\((?:[^()]|\([^()]*\))*\)`;
const NAMED_REQUIRE = new RegExp(String.raw`(\w+)\s*(?::[^=\n]+)?=\s*(?:\w+\.)?${CREATE_REQUIRE}(?!\s*[(.])`, 'g');
const SPECIFIER = /\s*\(?\s*(?:\/\*.*?\*\/\s*)?['"`]([^'"`\n]+)['"`]/.source;

/** TypeScript also reads `./a.js` as `./a.ts`. */
function specifiersIn(text: string): string[] {
  const named = [...text.matchAll(NAMED_REQUIRE)].map(([, name]) => name);
  const loaders = ['from', 'import', 'require', CREATE_REQUIRE, ...named];
  const loads = text.matchAll(new RegExp(String.raw`\b(?:${loaders.join('|')})${SPECIFIER}`, 'g'));
  return [...loads].map(([, specifier]) => specifier.replace(/^(\..*)\.js$/, '$1.ts'));
}

/** Takes each file's text by its path, and gives a line for each import against the layers and each circle of folders. */
export function checkLayers(sources: Record<string, string>): string[] {
  const imports = Object.entries(sources).flatMap(([file, text]) =>
    specifiersIn(text).map((specifier) => ({ file, specifier })),
  );
  const problems = imports.flatMap(({ file, specifier }) => {
    const objection = objectionTo(file, specifier);
    return objection ? `${file} may not import ${specifier}: ${objection}` : [];
  });
  const edges = imports
    .filter(({ specifier }) => specifier.startsWith('.'))
    .map(({ file, specifier }) => siblingsOn(file, posix.join(posix.dirname(file), specifier)));
  const circle = circleIn(edges);
  return circle ? [...problems, `these import each other in a circle: ${circle.join(' > ')}`] : problems;
}

/** The two entries of one folder, files or folders, that an import leads from and to. */
function siblingsOn(file: string, target: string): [string, string] {
  const [from, to] = [file.split('/'), target.split('/')];
  const depth = from.findIndex((part, i) => part !== to[i]) + 1;
  return [from.slice(0, depth).join('/'), to.slice(0, depth).join('/')];
}

function circleIn(edges: [string, string][]): string[] | undefined {
  const cleared = new Set<string>();
  function visit(path: string[]): string[] | undefined {
    const last = path.at(-1)!;
    if (path.indexOf(last) < path.length - 1) return path.slice(path.indexOf(last));
    if (cleared.has(last)) return undefined;
    for (const [from, to] of edges) {
      const circle = from === last && visit([...path, to]);
      if (circle) return circle;
    }
    cleared.add(last);
    return undefined;
  }
  for (const [from] of edges) {
    const circle = visit([from]);
    if (circle) return circle;
  }
  return undefined;
}
