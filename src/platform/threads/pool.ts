import { setImmediate } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { type ErrorCode, StarError } from "../../errors.js";
import { free } from "../spill/free.js";
import { defaultJobs } from "./capacity.js";

/** The exports of a module whose functions each take one value that can be sent to a thread. */
type Tasks<T> = { [Name in keyof T]: (input: never, memo: never) => unknown };

/** What a thread's tasks keep between them. It is dropped when the pool closes, as a module's variable is not. */
export type Memo<T> = Map<string, T>;

export interface TaskMessage {
  readonly name: string;
  readonly input: unknown;
  readonly transfer: readonly ArrayBuffer[];
}

export type ResultMessage =
  | { readonly result: unknown }
  | { readonly error: { readonly code?: ErrorCode; readonly message: string; readonly hint?: string } };

interface PendingTask extends TaskMessage {
  /** No other task should wait behind it, while another thread may come free. */
  readonly long: boolean;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

interface Thread {
  readonly worker: Worker;
  /** A thread answers in order. */
  readonly pending: PendingTask[];
}

export interface RunOptions {
  /** About how many milliseconds the task takes. Without it, the task may take any time. */
  readonly cost?: number | undefined;
  /** The caller has connections to serve, so its thread is not borrowed for any cost. */
  readonly background?: boolean | undefined;
  /** Buffers to move rather than copy; they are freed after the task. A result's `bytes` member is moved back. */
  readonly transfer?: readonly ArrayBuffer[];
}

/** One at work and one waiting, so that a thread never idles while this one is busy. */
const TASKS_PER_THREAD = 2;

/** About what it takes to start a thread and load its code. */
const THREAD_START_MS = 100;

let mainThreadIsKeptFree = false;

/** Gives even a pool of one its thread. A signal is heard only while the main thread has nothing to do. */
export function keepMainThreadFree(): void {
  mainThreadIsKeptFree = true;
}

/** Runs a module's functions on the caller's thread while they cost little, and then on up to `size` others. */
export class Pool<T extends Tasks<T>> {
  private readonly threads: Thread[] = [];
  private readonly waiting: PendingTask[] = [];
  private failure: StarError | undefined;
  private readonly memo: Memo<unknown> = new Map();
  /** With a size of one, a library works on its caller's thread. */
  private readonly inPlace: boolean;
  private turn = Promise.resolve();

  /** `tasks` is the module at `url`. Threads start once the work would exceed `aloneMs` in all. */
  constructor(
    private readonly url: URL,
    private readonly tasks: T,
    readonly size: number = defaultJobs(),
    private aloneMs = THREAD_START_MS,
  ) {
    this.inPlace = size === 1 && !mainThreadIsKeptFree;
  }

  /** How many tasks to keep under way, for `mapOrdered`. */
  get depth(): number {
    return this.inPlace ? 1 : this.size * TASKS_PER_THREAD;
  }

  async run<Name extends keyof T & string>(
    name: Name,
    input: Parameters<T[Name]>[0],
    { cost = Number.POSITIVE_INFINITY, background = false, transfer = [] }: RunOptions = {},
  ): Promise<Awaited<ReturnType<T[Name]>>> {
    if (this.failure) throw this.failure;
    const isCheap = !background && this.threads.length === 0 && cost <= this.aloneMs;
    const result = await (this.inPlace || isCheap
      ? this.runHere(() => this.tasks[name](input, this.memo as never), cost).finally(() =>
          transfer.forEach(free),
        )
      : new Promise((resolve, reject) => {
          this.waiting.push({ name, input, transfer, long: cost > THREAD_START_MS, resolve, reject });
          this.dispatch();
        }));
    return result as Awaited<ReturnType<T[Name]>>;
  }

  async close(): Promise<void> {
    this.fail("was stopped");
    this.memo.clear();
    await Promise.all(this.threads.map(({ worker }) => worker.terminate()));
  }

  /** Tasks on this thread take a turn of the event loop each, so that signals and timers get theirs. */
  private async runHere(task: () => unknown, cost: number): Promise<unknown> {
    this.spend(cost);
    this.turn = this.turn.then(() => setImmediate());
    await this.turn;
    if (this.failure) throw this.failure;
    const start = performance.now();
    const result = task();
    // Bad input can make a task far dearer than its caller thought.
    this.spend(Math.max(0, performance.now() - start - cost));
    return result;
  }

  private spend(ms: number): void {
    this.aloneMs = Math.max(0, this.aloneMs - ms);
  }

  private dispatch(): void {
    while (this.waiting.length > 0) {
      const thread =
        this.threads.find(({ pending }) => pending.length === 0) ??
        (this.threads.length < this.size
          ? this.start()
          : this.threads.find(({ pending }) => pending.length < TASKS_PER_THREAD && !pending[0].long));
      const task = thread && this.waiting.shift();
      if (!thread || !task) return;
      thread.pending.push(task);
      const { name, input, transfer } = task;
      thread.worker.postMessage({ name, input, transfer } satisfies TaskMessage, transfer);
    }
  }

  private start(): Thread {
    const worker = new Worker(new URL("./worker.js", import.meta.url), {
      workerData: this.url.href,
      // A host's own flags, such as --input-type, may be wrong for a thread.
      execArgv: [],
      // A scratch file is opened by whichever thread needs it first, and must outlive that thread.
      trackUnmanagedFds: false,
      // V8 lets garbage grow with the limit. Tasks work on bounded pieces, far below this one.
      // A small young generation frees dead buffers before they add up to a full collection.
      resourceLimits: { maxOldGenerationSizeMb: 1024, maxYoungGenerationSizeMb: 12 },
    });
    const thread: Thread = { worker, pending: [] };
    worker.on("message", (message: ResultMessage) => {
      const task = thread.pending.shift();
      if ("result" in message) task?.resolve(message.result);
      else {
        const { code, message: text, hint = "" } = message.error;
        task?.reject(code ? new StarError(code, text, hint) : new Error(text));
      }
      this.dispatch();
    });
    worker.on("error", (error: NodeJS.ErrnoException) => this.fail(`failed (${error.code ?? error.name})`));
    worker.on("exit", (status) => this.fail(`exited with status ${status}`));
    this.threads.push(thread);
    return thread;
  }

  /** Fails every task, now and later: a result that lacks one thread's share must never look complete. */
  private fail(how: string): void {
    this.failure ??= new StarError(
      "WORKER",
      `a worker thread ${how}`,
      "run again, with a lower --jobs if memory is short",
    );
    for (const pending of [this.waiting, ...this.threads.map((thread) => thread.pending)]) {
      for (const task of pending.splice(0)) task.reject(this.failure);
    }
  }
}
