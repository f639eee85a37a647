// Preloaded with --import. Stops the worker thread that is given the job numbered BREAK_AT, before it gets it.

import { Worker } from "node:worker_threads";

const { postMessage } = Worker.prototype;
let jobs = 0;

Worker.prototype.postMessage = function (...args) {
  if (++jobs === Number(process.env.BREAK_AT)) this.terminate();
  // Later jobs are held back too, or their results could be taken for the lost one's.
  if (jobs < Number(process.env.BREAK_AT)) postMessage.apply(this, args);
};
