// Checks real requests and answers against the OpenAPI document.
import { ok } from 'node:assert/strict';
import { Ajv2020 } from 'ajv/dist/2020.js';
import addFormats from 'ajv-formats';

/** The headers that a client acts on, and that must be documented wherever they appear. */
const MEANINGFUL = ['location', 'retry-after', 'www-authenticate', 'preference-applied', 'content-disposition', 'etag'];

export function conformanceTo(document) {
  const ajv = new Ajv2020({ strict: false });
  (addFormats as any)(ajv);
  const operations = Object.entries<any>(document.paths).flatMap(([path, methods]) =>
    Object.entries<any>(methods).map(([method, operation]) => ({
      ...operation,
      name: `${method.toUpperCase()} ${path}`,
      pattern: new RegExp(`^${method.toUpperCase()} ${path.replace(/\{\w+\}/g, '[^/]+')}$`),
    })),
  );
  const succeeded = new Set<string>();

  function assertFits(schema, value, what: string) {
    const validate = ajv.compile(schema.$ref ? { ...schema, components: document.components } : schema);
    ok(validate(value), `${what}: ${ajv.errorsText(validate.errors)} in ${JSON.stringify(value).slice(0, 2000)}`);
  }

  /** Like `fetch`, but throws if the answer, or a body that was accepted, is not as documented. */
  async function checkedFetch(url, init: RequestInit = {}): Promise<Response> {
    const asked = `${init.method ?? 'GET'} ${new URL(url).pathname}`;
    const operation = operations.find(({ name }) => name === asked) ?? operations.find((it) => it.pattern.test(asked));
    const response = await fetch(url, init);
    const what = `${operation.name} answered ${response.status}`;
    const documented = operation.responses[response.status];
    ok(documented, `${what}, which is not documented`);
    const headers = Object.keys(documented.headers ?? {}).map((name) => name.toLowerCase());
    for (const name of MEANINGFUL) ok(!response.headers.has(name) || headers.includes(name), `${what} with ${name}`);

    const text = await response.clone().text();
    const [type = ''] = response.headers.get('content-type')?.split(';') ?? [];
    if (documented.content) {
      ok(documented.content[type], `${what} as ${type}`);
      assertFits(documented.content[type].schema, type.endsWith('json') ? JSON.parse(text) : text, what);
    } else ok(text === '', `${what} with a body`);
    if (!response.ok) return response;
    succeeded.add(operation.name);
    if (typeof init.body === 'string') {
      const { schema } = operation.requestBody.content[new Headers(init.headers).get('content-type')!];
      assertFits(schema, JSON.parse(init.body), `${operation.name} took a body that the document forbids`);
    }
    return response;
  }

  const untried = () => operations.map(({ name }) => name).filter((name) => !succeeded.has(name));
  return { checkedFetch, assertFits, untried };
}
