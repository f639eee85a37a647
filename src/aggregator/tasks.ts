// The aggregator's heavy work, for a thread pool.
export { open } from "./open.js";
export { scan } from "./scan.js";
export { select } from "./select.js";
export { survey } from "./survey.js";
