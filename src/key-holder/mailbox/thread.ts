import { Pool } from "../../platform/threads/pool.js";
import type * as tasks from "./tasks.js";

type Tasks = typeof tasks;

/**
 * The one thread for the heavy work of all a server's mailboxes, whose epochs may all end at the same midnight.
 * It ends whenever it has nothing to do, which gives its memory back.
 */
export class MailThread {
  private pool: Promise<Pool<Tasks>> | undefined;
  private users = 0;
  closed = false;

  async use<T>(work: (pool: Pool<Tasks>) => Promise<T>): Promise<T> {
    this.users++;
    this.pool ??= import("./tasks.js").then(
      (all) => new Pool(new URL("./tasks.js", import.meta.url), all, 1),
    );
    try {
      const pool = await this.pool;
      if (this.closed) await pool.close();
      return await work(pool);
    } finally {
      if (--this.users === 0) await this.stop();
    }
  }

  /** Gives up the work under way, which the next server takes up again. */
  close(): Promise<void> {
    this.closed = true;
    return this.stop();
  }

  private async stop(): Promise<void> {
    const { pool } = this;
    this.pool = undefined;
    await (await pool)?.close();
  }
}
