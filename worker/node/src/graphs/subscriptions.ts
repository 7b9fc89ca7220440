/* A client's callbacks for what jobs publish. The server filters one stream for each pattern. */
import { warn } from '../base/log';
import type { Fields } from '../base/types';
import { messageOf, obtain } from '../base/util';
import { EventStream, type Listener } from '../transport/events';
import type { App } from '../transport/server';
import type { JobMessageCallback } from './types';

interface Subscription {
  callbacks: Set<JobMessageCallback>;
  listener: Listener;
  stream: EventStream;
}

/** The pattern that matches only this topic. */
export function literal(topic: string): string {
  return topic.replace(/[*?[\\]/g, '\\$&');
}

export class Subscriptions {
  private readonly byPattern = new Map<string, Subscription>();

  constructor(readonly app: App) {}

  /** Resolves once the server listens. */
  async add(pattern: string, callback: JobMessageCallback): Promise<void> {
    if (typeof callback !== 'function') throw new TypeError('a subscription needs a callback');

    const { callbacks, listener, stream } =
      obtain(this.byPattern, pattern, () => this.make(pattern));
    callbacks.add(callback);
    try {
      await stream.add(listener);
    } catch (error) {
      this.remove(pattern, callback);
      throw error;
    }
  }

  /** With no callback, it removes all those of the pattern. */
  remove(pattern: string, callback?: JobMessageCallback): void {
    const subscription = this.byPattern.get(pattern);
    if (!subscription) return;
    if (callback) subscription.callbacks.delete(callback);
    else subscription.callbacks.clear();
    if (subscription.callbacks.size) return;
    subscription.stream.remove(subscription.listener);
    this.byPattern.delete(pattern);
  }

  close(): void {
    for (const pattern of this.byPattern.keys()) this.remove(pattern);
  }

  /**
   * Runs `deploy`. The streams of an app that does not exist are only retried now and then, so if
   * this creates the app they are opened at once, before its first job can publish.
   */
  async across<T>(deploy: () => Promise<T>): Promise<T> {
    const { http, id } = this.app;
    const waiting = this.byPattern.size
      && !(await http.get('/v1/apps')).some(({ app }: Fields) => app === id);
    const result = await deploy();

    if (waiting) {
      await Promise.all([...this.byPattern.values()].map(({ stream, listener }) => {
        stream.remove(listener);
        return stream.add(listener);
      }));
    }
    return result;
  }

  private make(pattern: string): Subscription {
    const { http, path } = this.app;
    const callbacks = new Set<JobMessageCallback>();
    const listener: Listener = (name, { topic, job }) => {
      if (name !== 'published') return;
      for (const callback of [...callbacks]) {
        (async () => callback(topic, job))().catch((error) =>
          warn(`a subscriber of "${pattern}" failed: ${messageOf(error)}`));
      }
    };
    const stream = new EventStream(http, `${path}/events?pattern=${encodeURIComponent(pattern)}`);
    return { callbacks, listener, stream };
  }
}
