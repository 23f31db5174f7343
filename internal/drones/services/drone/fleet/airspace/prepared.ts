// Building a graph is slow, so fleets whose zones have the same shapes share one.
import { createHash } from 'node:crypto';
import { isTimed } from './activity.ts';
import { areaOf } from './areas.ts';
import { Graph } from './graph.ts';
import { refuseZones, type ZoneInReach } from './reach.ts';

/** A graph stays for as long as a fleet uses it. */
const graphs = new Map<string, WeakRef<Graph>>();
/** The last one built stays in any case, for the import that follows a dry run. */
const kept: { graph?: Graph } = {};

function keyOf(zones: ZoneInReach[], longestKm: number): string {
  const hash = createHash('sha256').update(`${longestKm}`);
  for (const { zone, figures } of zones) {
    hash.update(JSON.stringify([isTimed(zone.properties), figures.map(({ ball }) => ball), zone.geometry]));
  }
  return hash.digest('hex');
}

function build(zones: ZoneInReach[], longestKm: number): Graph {
  const tangled = ({ zone }: ZoneInReach) =>
    refuseZones(`${JSON.stringify(zone.properties.name)} is too tangled; check that its positions are in order`);
  const areas = zones.flatMap((one, zone) => one.figures.map((figure) => areaOf(figure, zone) ?? tangled(one)));
  return new Graph(
    areas,
    zones.map(({ zone }) => isTimed(zone.properties)),
    longestKm,
  );
}

export function graphOf(zones: ZoneInReach[], longestKm: number): Graph {
  if (zones.length === 0) return build(zones, longestKm);
  for (const [key, graph] of graphs) if (!graph.deref()) graphs.delete(key);
  const key = keyOf(zones, longestKm);
  const known = graphs.get(key)?.deref();
  if (known) return known;
  kept.graph = build(zones, longestKm);
  graphs.set(key, new WeakRef(kept.graph));
  return kept.graph;
}
