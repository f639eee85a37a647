// What every server allows. docs/servers.md states the figures that an operator needs.

export const MAX_HEADER_BYTES = 8 * 1024;
export const MAX_HEADER_LINES = 100;
export const DEFAULT_MAX_CONNECTIONS = 1024;
/** For the TLS handshake, and again for a whole request to arrive. */
export const DEFAULT_TIMEOUT_SECONDS = 10;
export const KEEP_ALIVE_MS = 5000;
/** For a connection on which nothing moves, as when the client does not read its answer. */
export const STALLED_MS = 60_000;
/** Requests that wait behind another on their connection, over all connections. */
export const MAX_PIPELINED = 1024;
/** All the bodies that are in memory at one time. A server needs several times as much to work on them. */
export const MAX_HELD_BYTES = 8 * 1024 * 1024;
/** A body of this size is taken even beyond that, so that long ones cannot shut ordinary clients out. */
export const SMALL_BODY_BYTES = 8 * 1024;
/** How long requests that are under way may hold up a stop. */
export const DRAIN_MS = 25_000;
