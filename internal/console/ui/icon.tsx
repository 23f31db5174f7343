const PATHS = {
  flow: 'M2 9h5v6H2zM17 3h5v6h-5zM17 15h5v6h-5zM7 12h5m5-6h-5v12h5',
  box: 'M12 3 4 7.5v9L12 21l8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9',
  letter: 'M3 6h18v13H3zM3 7l9 7 9-7',
  map: 'M3 6.5 9 4l6 2.5L21 4v13.5L15 20l-6-2.5L3 20zM9 4v13.5M15 6.5V20',
  plus: 'M12 5v14M5 12h14',
  minus: 'M5 12h14',
  fit: 'M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5',
  search: 'M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14M16 16l5 5',
  check: 'M5 12.5l4.5 4.5L19 7.5',
  close: 'M6 6l12 12M18 6 6 18',
  warning: 'M12 4 2.5 20h19zM12 10v4.5M12 17.2v.1',
  clock: 'M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18M12 7v5l3 2',
  replay: 'M4 5v5h5M4.5 10a8 8 0 1 1 .3 5',
  back: 'M15 5l-7 7 7 7',
  next: 'M9 5l7 7-7 7',
  theme: 'M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18v18M12 8l4.5-3.5M12 13l7.5-6M12 18l9-7',
  key: 'M8 11a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M11.3 12.2 20 3.5M16.5 7l3 3',
};

export type IconName = keyof typeof PATHS;

export const Icon = ({ name }: { name: IconName }) => (
  <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
    <path d={PATHS[name]} />
  </svg>
);
