import { useLayoutEffect, useRef, useState } from 'preact/hooks';

/** The size of the element that is given the ref, or zeros until it is laid out. */
export function useSize<Measured extends Element>() {
  const ref = useRef<Measured>(null);
  const [size, setSize] = useState<[width: number, height: number]>([0, 0]);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => {
      if (entry) setSize([entry.contentRect.width, entry.contentRect.height]);
    });
    if (ref.current) observer.observe(ref.current);
    return () => observer.disconnect();
  }, []);
  return [ref, size] as const;
}
