import { randomBytes, randomUUID } from 'node:crypto';
import { setTimeout } from 'node:timers';
import ms from 'ms';
import type { Duration, EventSink, Fields, SystemEvent } from './types';

/** A random id: `H` and `size` URL-safe characters. In a workflow, use `uuid4` instead. */
export function guid(size = 22): string {
  const text = randomBytes(size).toString('base64url').slice(0, size);
  // With no "_" it would have the form of the server's own ids, which a start looks up in Postgres.
  return size === 22 && !text.includes('_') ? `H${text.slice(0, 11)}_${text.slice(12)}`
    : `H${text}`;
}

/** A random version 4 UUID. In a workflow, use `uuid4` instead. */
export function uuid(): string {
  return randomUUID();
}

/** Waits in this process. In a workflow, use `sleep` instead. */
export function sleepFor(milliseconds: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/** Converts a duration to seconds. */
export function seconds(duration: Duration): number {
  const value = typeof duration === 'string' && duration ? ms(duration as ms.StringValue)
    : duration;
  if (typeof value !== 'number' || !Number.isFinite(value)) {
    throw new TypeError(`"${duration}" is not a duration; give milliseconds, or text such as `
      + '"90s" or "3 days"');
  }
  return Math.max(value, 0) / 1000;
}

export function optionalSeconds(duration: Duration | null | undefined): number | undefined {
  return duration == null ? undefined : seconds(duration);
}

/** Converts an option such as `expire`, whose bare number is seconds already. */
export function retention(value: number | string | null | undefined): number | undefined {
  return typeof value === 'string' ? seconds(value) : value ?? undefined;
}

export function ignore(): void {}

export function isObject(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function messageOf(error: unknown): string {
  return isObject(error) && typeof error.message === 'string' ? error.message : String(error);
}

export function publish(sink: EventSink | undefined, event: SystemEvent): void {
  (async () => sink?.publish?.(event))().catch(ignore);
}

export interface Deferred<T> {
  promise: Promise<T>;
  resolve(value: T): void;
  reject(error: unknown): void;
}

export function deferred<T = void>(): Deferred<T> {
  const parts = {} as Deferred<T>;
  parts.promise = new Promise<T>((resolve, reject) => {
    parts.resolve = resolve;
    parts.reject = reject;
  });
  return parts;
}

/** Gives the value of a key, after storing a new one if there was none. */
export function obtain<K, V>(map: Map<K, V>, key: K, make: () => V): V {
  let value = map.get(key);
  if (value === undefined) map.set(key, value = make());
  return value;
}

/** Stores a key as the newest, and removes the oldest if there are more than `most`. */
export function remember<K, V>(map: Map<K, V>, key: K, value: V, most: number): void {
  map.delete(key);
  map.set(key, value);
  if (map.size > most) map.delete(map.keys().next().value as K);
}
