/** How long a failure shows in the health route, unless a write proves the disk well again before. */
const UNHEALTHY_MS = 10_000;

export class Health {
  private failingUntil = 0;

  constructor(private readonly onError: (error: unknown) => void) {}

  get isGood(): boolean {
    return performance.now() >= this.failingUntil;
  }

  readonly fail = (error: unknown): void => {
    this.failingUntil = performance.now() + UNHEALTHY_MS;
    this.onError(error);
  };

  recover(): void {
    this.failingUntil = 0;
  }
}
