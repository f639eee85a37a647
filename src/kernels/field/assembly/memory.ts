import { ELEMENT } from "./element";

/** Room after each allocation, for the wide loads of `fromBytes`. */
const SLACK: usize = 48;

/** Zeroed memory that lasts until the host calls `reset`, as it does before each operation. */
export function allocate(bytes: usize): usize {
  const start = heap.alloc(bytes + SLACK);
  memory.fill(start, 0, bytes);
  return start;
}

export function reset(): void {
  heap.reset();
}

export function allocateElements(count: usize): usize {
  return allocate(count * ELEMENT);
}

export function at(elements: usize, index: usize): usize {
  return elements + index * ELEMENT;
}
