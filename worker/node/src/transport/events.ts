/* A stream of server-sent events that its listeners share. It is open while it has any. */
import { clearInterval, setInterval } from 'node:timers';
import { hasCode } from '../base/failures';
import { warn } from '../base/log';
import type { Data } from '../base/types';
import { deferred, ignore, messageOf } from '../base/util';
import { type Http, isOutage } from './http';

export type Listener = (name: string, data: Data) => void;

export class EventStream {
  private readonly listeners = new Set<Listener>();
  private open?: { ready: Promise<void>; abort: AbortController };

  /** A stream in the `background` does not keep the process running. */
  constructor(private readonly http: Http, private readonly path: string,
    private readonly background = false) {}

  /** Resolves once the server listens. */
  async add(listener: Listener): Promise<void> {
    this.listeners.add(listener);
    if (!this.open) {
      const abort = new AbortController();
      this.open = { abort, ready: this.follow(abort.signal) };
    }

    // The caller may have nothing else that keeps the process running while it waits here.
    const keepAlive = setInterval(ignore, 1 << 30);
    try {
      await this.open.ready;
    } catch (error) {
      this.remove(listener);
      throw error;
    } finally {
      clearInterval(keepAlive);
    }
  }

  remove(listener: Listener): void {
    this.listeners.delete(listener);
    if (this.listeners.size) return;
    this.open?.abort.abort();
    this.open = undefined;
  }

  private follow(signal: AbortSignal): Promise<void> {
    const { http, path, background } = this;
    const ready = deferred();
    const deadline = performance.now() + http.endpoint.retryMs;
    let failures = 0;
    const onEvent: Listener = (name, data) => {
      if (name === 'refused') warn(`${path}: ${data.message}`);
      if (name === 'ready' || name === 'refused') ready.resolve();
      else for (const listener of this.listeners) listener(name, data);
      failures = 1;
    };

    void (async () => {
      while (!signal.aborted && !http.closed) {
        try {
          await http.send({ method: 'GET', path, long: true, background, signal, onEvent });
        } catch (error) {
          if (hasCode(error, 404)) ready.resolve(); // The app may be created later.
          else if (!isOutage(error) || performance.now() > deadline) ready.reject(error);
          if (hasCode(error, 401, 403) && failures === 1) warn(messageOf(error));
        }
        if (!signal.aborted && !http.closed) await http.backOff(failures++, background);
      }
      ready.resolve();
    })();
    return ready.promise;
  }
}
