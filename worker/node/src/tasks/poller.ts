/*
 * One polling loop, which takes the tasks of many topics and runs them.
 *
 * One take is open at a time. When the topics change, a new take is sent at once, and the server
 * ends the older one. The first take that names a topic does not wait, so that its answer tells
 * whether the token may serve that topic.
 */
import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { setImmediate } from 'node:timers';
import { Code, toFailure } from '../base/failures';
import { warn, warnOfFailure } from '../base/log';
import { deferred, type Deferred, ignore, messageOf } from '../base/util';
import { listText } from '../transport/batch';
import { isOutage } from '../transport/http';
import type { App } from '../transport/server';
import { Leases } from './leases';
import { Replies } from './replies';
import {
  type Answer, errorAnswer, failureOf, RELEASE, Task, type TaskHandler, type TaskMessage,
} from './task';

const WAIT_SECONDS = 25;
/** A topic with no limit of its own is left out of the takes while this many of its tasks run. */
const DEFAULT_CONCURRENCY = 200;

export interface Service {
  topic: string;
  handle: TaskHandler;
  /** The most tasks of the topic that run at once. */
  concurrency?: number;
  /** Called when the server is back after an outage. */
  onReconnect?(): void;
}

interface Topic {
  name: string;
  /** The newest one gets the tasks. */
  services: Service[];
  running: number;
  /** Until a take with this topic has succeeded. */
  accepted?: Deferred<void>;
}

export class Poller {
  private readonly worker = `${hostname().slice(0, 40)}-${process.pid}-${randomUUID().slice(0, 8)}`;
  private readonly topics = new Map<string, Topic>();
  private readonly running = new Map<Task, Service>();
  private readonly leases: Leases;
  private readonly replies: Replies;
  /** The topics of the newest take, until it is answered. */
  private current?: Set<string>;
  private openTakes = 0;
  private paused = false;
  private scheduled = false;
  private failures = 0;
  private failingSince = 0;
  private answerLost = false;
  private watchers: (() => boolean)[] = [];

  constructor(private readonly app: App, private readonly lease: number) {
    this.leases = new Leases(app, this.worker, lease, (ids) => this.cancel(new Set(ids)));
    this.replies = new Replies(app, this.leases, () => this.schedule());
  }

  get unused(): boolean {
    return !this.topics.size;
  }

  /** Resolves once the server has accepted a take for the topic. */
  async add(service: Service): Promise<void> {
    const name = service.topic;
    const topic = this.topics.get(name) ?? { name, services: [], running: 0, accepted: deferred() };
    this.topics.set(name, topic);
    topic.services.push(service);
    this.schedule();
    await topic.accepted?.promise;
  }

  /** Takes no more tasks for the service. Resolves when its tasks' replies have been sent. */
  remove(service: Service): Promise<void> {
    const topic = this.topics.get(service.topic);
    if (topic) topic.services = topic.services.filter((each) => each !== service);
    if (topic && !topic.services.length) {
      this.topics.delete(topic.name);
      topic.accepted?.resolve();
    }
    return this.until(() => !this.tasksOf(service).some((task) => !task.cancelled)
      && (this.unused ? this.replies.idle && !this.openTakes : true));
  }

  /** Stops the service's tasks, and hands them back for another worker. */
  abandon(service: Service): void {
    for (const task of this.tasksOf(service)) {
      this.running.delete(task);
      task.cancel('the worker is stopping');
      this.replies.add(task.message.id, RELEASE);
    }
  }

  close(): Promise<void> {
    this.paused = true;
    return this.leases.close();
  }

  private tasksOf(service: Service): Task[] {
    return [...this.running].filter(([, owner]) => owner === service).map(([task]) => task);
  }

  private until(condition: () => boolean): Promise<void> {
    return new Promise((resolve) => {
      this.watchers.push(() => condition() && (resolve(), true));
      this.schedule();
    });
  }

  /** Waits for the end of this turn of the event loop, by when quick tasks have their replies. */
  private schedule(): void {
    if (this.scheduled) return;
    this.scheduled = true;
    setImmediate(() => {
      this.scheduled = false;
      if (!this.paused && !this.app.http.closed) this.poll();
      this.replies.flush();
      if (this.watchers.length) this.watchers = this.watchers.filter((done) => !done());
    });
  }

  private poll(): void {
    const { current } = this;
    const topics = [...this.topics.values()].filter((topic) => roomOf(topic) > 0);
    const names = topics.map((topic) => topic.name);

    if (current?.size === names.length && names.every((name) => current.has(name))) return;
    if (names.length) {
      const max = topics.reduce((least, topic) => Math.min(least, roomOf(topic)), Infinity);
      void this.take(topics, names, max, topics.some((topic) => topic.accepted) ? 0 : WAIT_SECONDS);
    } else if (current?.size) {
      void this.take([], [...current], 1, 0); // This ends the take that waits.
    }
  }

  private async take(topics: Topic[], names: string[], max: number, wait: number): Promise<void> {
    const { app, worker, lease, leases, replies } = this;
    const asked = this.current = new Set(topics.map((topic) => topic.name));
    const batch = replies.forTake();
    const held = this.answerLost && !this.openTakes ? [...leases.held] : undefined;
    const options = JSON.stringify({ topics: names, max, wait, lease, worker, held });

    this.openTakes++;
    try {
      const { tasks, errors } = await app.http.send({
        path: `${app.path}/tasks/take`, long: true,
        body: `{"replies":${listText(batch)},${options.slice(1)}`,
      });
      if (held) this.answerLost = false;
      replies.stored(batch, errors);
      leases.add(tasks.map((task: TaskMessage) => task.id));
      this.succeeded(topics);
      for (const task of tasks) this.begin(task);
    } catch (error) {
      replies.flush(batch);
      if (!app.http.closed) this.failed(topics, error);
    }
    this.openTakes--;
    if (this.current === asked) this.current = undefined;
    this.schedule();
  }

  private succeeded(topics: Topic[]): void {
    for (const topic of topics) {
      topic.accepted?.resolve();
      topic.accepted = undefined;
    }
    if (!this.failures) return;
    if (this.failures > 1) warn(`app "${this.app.id}": taking tasks again`);
    this.failures = 0;
    for (const { services } of this.topics.values()) services.at(-1)?.onReconnect?.();
  }

  private failed(topics: Topic[], error: unknown): void {
    const { http, id } = this.app;
    const added = topics.filter((topic) => topic.accepted);

    if (!this.failures) this.failingSince = performance.now();
    if (!isOutage(error) || performance.now() - this.failingSince > http.endpoint.retryMs) {
      for (const topic of added) {
        topic.accepted?.reject(error);
        this.topics.delete(topic.name);
      }
      if (added.length) return;
    }
    this.answerLost = true;
    if (this.failures === 1) warn(`app "${id}": ${messageOf(error)}; retrying`);
    if (this.unused) return;
    this.paused = true;
    void http.backOff(this.failures++).then(() => {
      this.paused = false;
      this.schedule();
    });
  }

  private begin(message: TaskMessage): void {
    const topic = this.topics.get(message.topic);
    const service = topic?.services.at(-1);
    if (!topic || !service || topic.running >= (service.concurrency ?? Infinity)) {
      this.replies.add(message.id, RELEASE);
    } else {
      void this.run(new Task(message, this.replies.storeProgress), topic, service);
    }
  }

  private async run(task: Task, topic: Topic, service: Service): Promise<void> {
    let answer;
    topic.running++;
    this.running.set(task, service);
    try {
      answer = await service.handle(task);
    } catch (error) {
      answer = errorAnswer(toFailure(error, Code.RETRY));
    }
    logIfFailed(task, answer);
    if (task.reporting) await task.reporting.catch(ignore);
    topic.running--;
    if (this.running.delete(task)) this.replies.add(task.message.id, answer);
    else this.schedule();
  }

  private cancel(taskIds: Set<string>): void {
    for (const task of this.running.keys()) {
      if (taskIds.has(task.message.id)) {
        task.cancel('the task was cancelled, timed out, or given to another worker');
      }
    }
    this.schedule();
  }
}

function logIfFailed({ cancelled, subject, message }: Task, answer: Answer): void {
  const failure = !cancelled && failureOf(answer);
  if (!failure) return;
  warnOfFailure(subject ?? `task "${message.topic}"`, message.metadata.jid, message.attempt,
    failure);
}

/** How many tasks a take may bring for the topic. */
function roomOf({ services, running }: Topic): number {
  const limit = services.at(-1)?.concurrency;
  if (limit !== undefined) return Math.min(limit - running, DEFAULT_CONCURRENCY);
  return running < DEFAULT_CONCURRENCY ? DEFAULT_CONCURRENCY : 0;
}
