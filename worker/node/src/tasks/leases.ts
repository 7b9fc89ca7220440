/* The main thread's side of the heartbeats. All the pollers of a process share one thread. */
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { warn } from '../base/log';
import { messageOf } from '../base/util';
import type { App } from '../transport/server';
import { type Cancelled, Heartbeats, type LeaseMessage } from './heartbeats';
import { HeldIds } from './held-ids';

const holders = new Map<string, Leases>();
let thread: Worker | undefined;
/** Takes over if the thread cannot run, as when a bundler has left its file out. */
let fallback: Heartbeats | undefined;

function onCancelled({ worker, tasks }: Cancelled): void {
  holders.get(worker)?.onCancelled(tasks);
}

function fallBack(error: unknown): void {
  warn(`the heartbeat thread failed (${messageOf(error)}); from now on, an activity that blocks `
    + 'the event loop can lose its lease');
  thread = undefined;
  fallback = new Heartbeats(onCancelled);
  for (const holder of holders.values()) holder.announce();
}

function send(message: LeaseMessage): void {
  if (!thread && !fallback) {
    try {
      thread = new Worker(join(__dirname, 'heartbeat-thread.js'), { execArgv: [] });
      thread.on('message', onCancelled).on('error', fallBack).unref();
    } catch (error) {
      return fallBack(error);
    }
  }
  if (thread) thread.postMessage(message);
  else fallback?.receive(message);
}

/** The tasks that one poller holds, from their take until their reply is stored. */
export class Leases {
  readonly held = new Set<string>();
  private shared = HeldIds.write([]);

  constructor(private readonly app: App, private readonly worker: string,
    private readonly lease: number, readonly onCancelled: (taskIds: string[]) => void) {
    holders.set(worker, this);
    this.announce();
  }

  announce(): void {
    const { app, worker, lease } = this;
    send({ worker, open: { endpoint: app.http.endpoint, appPath: app.path, lease } });
    send({ worker, held: this.shared.memory });
  }

  /** Takes effect in the thread at the next `add`, which saves a copy for each task. */
  remove(taskId: string): void {
    this.held.delete(taskId);
  }

  add(taskIds: string[]): void {
    const old = this.shared;
    for (const id of taskIds) this.held.add(id);
    this.shared = HeldIds.write(this.held, old);
    if (this.shared !== old) send({ worker: this.worker, held: this.shared.memory });
  }

  async close(): Promise<void> {
    send({ worker: this.worker, close: true });
    holders.delete(this.worker);
    if (holders.size) return;

    const idle = thread;
    thread = undefined;
    await idle?.terminate();
  }
}
