import { count, Icon, type IconName, useEffect, useMemo, useRef, useSize, useState } from '../../../console/index.ts';
import type { Fleet } from '../../services/drone/fleet/fleet.ts';
import { type Camera, fitted, lonLat, type Pair, panned, projectionOf, roundKm, zoomed } from './camera.ts';
import { Flights } from './flights.tsx';
import { Landmarks } from './landmarks.tsx';
import type { ShownDrone } from './status.tsx';
import { Zones } from './zones.tsx';

const STEP = 60;
/** A press that moves further than this many pixels is a drag, and no click. */
const CLICK_TOLERANCE = 4;
const ARROWS: Record<string, Pair> = {
  ArrowLeft: [STEP, 0],
  ArrowRight: [-STEP, 0],
  ArrowUp: [0, STEP],
  ArrowDown: [0, -STEP],
};

export function FleetMap({ fleet, drones, selected }: { fleet: Fleet; drones: ShownDrone[]; selected: string }) {
  const [frame, size] = useSize<HTMLDivElement>();
  const [width, height] = size;
  const [moved, setMoved] = useState<Camera>();
  const home = useMemo(() => fitted([...fleet.depots, ...(fleet.places ?? [])], size), [fleet, size]);
  const camera = moved ?? home;
  const move = (change: (from: Camera) => Camera) => setMoved((from) => change(from ?? home));
  const projection = useMemo(() => projectionOf(camera, size).clipExtent([[0, 0], size]), [camera, size]);

  const chosen = drones.find(({ id }) => id === selected);
  useEffect(() => {
    if (!chosen?.place || width === 0) return;
    setMoved(fitted([chosen.place, ...Object.values(chosen.mission?.waypoints ?? {}).flat()], size));
  }, [chosen?.id, width === 0]);

  const press = useRef<{ at: Pair; isDrag: boolean } | undefined>(undefined);

  function onPointerMove({ buttons, isPrimary, clientX, clientY }: PointerEvent) {
    if (buttons !== 1 || !isPrimary || !press.current) return;
    const { at, isDrag } = press.current;
    const step: Pair = [clientX - at[0], clientY - at[1]];
    if (!isDrag && Math.hypot(...step) <= CLICK_TOLERANCE) return;
    press.current = { at: [clientX, clientY], isDrag: true };
    move((from) => panned(from, step));
  }

  const km = roundKm(camera, 130);
  const square = km * camera.pixelsPerKm;
  const [gridX, gridY] = projection(fleet.depots[0] ? lonLat(fleet.depots[0]) : home.centre) ?? [0, 0];

  function onKeyDown(event: KeyboardEvent) {
    const arrow = ARROWS[event.key];
    if (!arrow) return;
    event.preventDefault();
    move((from) => panned(from, arrow));
  }

  function onWheel(event: WheelEvent) {
    event.preventDefault();
    const { left = 0, top = 0 } = frame.current?.getBoundingClientRect() ?? {};
    const about: Pair = [event.clientX - left - width / 2, event.clientY - top - height / 2];
    move((from) => zoomed(from, 2 ** (-event.deltaY / 400), about));
  }

  const control = (icon: IconName, label: string, onClick: () => void) => (
    <button type="button" title={label} aria-label={label} onClick={onClick} onKeyDown={onKeyDown}>
      <Icon name={icon} />
    </button>
  );

  return (
    <div class="card map">
      <div class="frame" ref={frame}>
        <svg
          aria-label="Map of the fleet"
          onWheel={onWheel}
          onPointerDown={({ clientX, clientY }) => {
            press.current = { at: [clientX, clientY], isDrag: false };
          }}
          onPointerMove={onPointerMove}
          onClickCapture={(event) => press.current?.isDrag && event.preventDefault()}
          onDragStart={(event) => event.preventDefault()}
        >
          <pattern id="grid" patternUnits="userSpaceOnUse" x={gridX} y={gridY} width={square} height={square}>
            <path d={`M0 ${square}V0H${square}`} />
          </pattern>
          <rect width="100%" height="100%" fill="url(#grid)" />
          <Zones zones={fleet.zones} camera={camera} projection={projection} size={size} />
          <Flights drones={drones} selected={selected} projection={projection} size={size}>
            <Landmarks fleet={fleet} drones={drones} projection={projection} size={size} />
          </Flights>
        </svg>
        <div class="controls">
          {control('plus', 'Zoom in', () => move((from) => zoomed(from, 1.6)))}
          {control('minus', 'Zoom out', () => move((from) => zoomed(from, 1 / 1.6)))}
          {control('fit', 'Show all depots and places', () => setMoved(undefined))}
        </div>
        <div class="scale" style={{ width: `${square}px` }}>
          {km < 1 ? `${Math.round(km * 1000)} m` : `${count(km)} km`}
        </div>
      </div>
      <ul class="legend">
        <li class="depot">Depot</li>
        <li class="place">Place</li>
        <li class="loaded">With a package</li>
        <li class="unloaded">Empty</li>
        <li class="grounded">Grounded</li>
        <li class="old">Old position</li>
        {fleet.zones && <li class="zone">No-fly zone</li>}
        {fleet.zones && <li class="zone timed">At certain times</li>}
      </ul>
    </div>
  );
}
