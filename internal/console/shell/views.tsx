import type { VNode } from 'preact';
import type { Live } from '../core/live.ts';
import type { Pulse } from '../core/pulse.ts';
import { DeadLetterDetail } from '../dead-letters/detail.tsx';
import { DeadLetterList } from '../dead-letters/list.tsx';
import { DeliveryDetail } from '../deliveries/detail.tsx';
import { DeliveryList } from '../deliveries/list.tsx';
import { FleetView } from '../fleet/view.tsx';
import { FlowView } from '../flow/view.tsx';
import type { IconName } from '../ui/icon.tsx';

interface View {
  /** The first word of its address. */
  name: string;
  title: string;
  icon: IconName;
  render(id: string, pulse: Live<Pulse>): VNode;
}

export const VIEWS: View[] = [
  { name: 'flow', title: 'Flow', icon: 'flow', render: (_, pulse) => <FlowView pulse={pulse} /> },
  {
    name: 'deliveries',
    title: 'Deliveries',
    icon: 'box',
    render: (id) => (id ? <DeliveryDetail key={id} id={id} /> : <DeliveryList />),
  },
  {
    name: 'deadletters',
    title: 'Dead letters',
    icon: 'letter',
    render: (id) => (id ? <DeadLetterDetail key={id} id={id} /> : <DeadLetterList />),
  },
  { name: 'fleet', title: 'Fleet', icon: 'map', render: () => <FleetView /> },
];
