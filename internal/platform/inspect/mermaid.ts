import { timerTrigger } from '../../runtime/api/service.ts';
import type { FlowEdge, FlowGraph } from './flow.ts';
import { hears, unique } from './graph.ts';

const TIMER = timerTrigger('');

/** Mermaid reads `#35;` as the character with that code, so no name can end a label. */
const escaped = (text: string) => text.replace(/[^\w .-]/gu, (sign) => `#${sign.codePointAt(0)};`);
const label = (lines: string[]) => `"${lines.map(escaped).join('<br>')}"`;

/** A box for each service, and one arrow for all that it tells another. Failures have dotted arrows of their own. */
export function mermaidOf(graph: FlowGraph): string {
  const { services, events, edges } = inOrderOfFlow(graph);
  // Prefixed, as Mermaid keeps words such as "end" for itself.
  const node = (service: string | null, outside: string) => (service ? `s_${service.replaceAll('-', '_')}` : outside);
  const boxes = services.map(({ name, replacement, gates = [], handlers }) => {
    const notes = [
      ...(replacement ? [`in place of ${name}`] : []),
      ...gates.map((type) => `gate of ${type}`),
      ...handlers.flatMap(({ kind, trigger }) =>
        trigger.startsWith(TIMER) ? `${trigger.slice(TIMER.length)} ${kind}` : [],
      ),
    ];
    return `${node(name, '')}["${[`<b>${escaped(replacement ?? name)}</b>`, ...notes.map(escaped)].join('<br>')}"]`;
  });
  const arrowOf = ({ from, to, type }: FlowEdge) => {
    const line = events.some((event) => event.type === type && event.failure) ? '-.->' : '-->';
    return `${node(from, 'outside')} ${line}|%| ${node(to, 'anyone')}`;
  };
  const arrows = unique(edges.map(arrowOf)).map((arrow) => {
    const types = unique(edges.filter((edge) => arrowOf(edge) === arrow).map(({ type }) => type));
    return arrow.replace('%', label(types));
  });
  const ends = [
    ...(edges.some(({ from }) => from === null) ? ['outside([outside])'] : []),
    ...(edges.some(({ to }) => to === null) ? ['anyone([whoever cares])'] : []),
  ];
  return ['flowchart TB', ...[...boxes, ...ends, ...arrows].map((line) => `  ${line}`)].join('\n');
}

/** Mermaid lays things out in the order given. A service comes where it first passes an external event on. */
function inOrderOfFlow({ services, events, edges }: FlowGraph): FlowGraph {
  const types = new Set(events.filter(({ external }) => external).map(({ type }) => type));
  const order = new Set<string | null>();
  for (const type of types) {
    for (const { name, handlers } of services) {
      for (const emitted of handlers.flatMap((handler) => (hears(handler, type) ? handler.emits : []))) {
        order.add(name);
        types.add(emitted);
      }
    }
  }
  const names = unique([null, ...order, ...services.map(({ name }) => name)]);
  const rank = (name: string | null) => names.indexOf(name);
  return {
    events,
    services: services.toSorted((a, b) => rank(a.name) - rank(b.name)),
    edges: edges.toSorted((a, b) => rank(a.from) - rank(b.from) || rank(a.to) - rank(b.to)),
  };
}
