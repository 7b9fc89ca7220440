/* The commands on an app's schedules, builds and dead letters. */
import type { Fields } from '../base/types';
import { type App, segment } from '../transport/server';
import type { BuildChange, DeadLetter, Schedule } from './types';

export class Schedules {
  readonly #app: () => App;

  /** @internal */
  constructor(app: () => App) {
    this.#app = app;
  }

  async list(): Promise<Schedule[]> {
    const { http, path } = this.#app();
    return http.get(`${path}/schedules`);
  }

  pause(topic: string): Promise<Schedule> {
    return this.#command(topic, 'pause');
  }

  resume(topic: string): Promise<Schedule> {
    return this.#command(topic, 'resume');
  }

  /** Adds a tick now. The result has the new job's `jid`, unless the tick is queued. */
  trigger(topic: string): Promise<Schedule & { jid?: string }> {
    return this.#command(topic, 'trigger');
  }

  async #command(topic: string, name: string): Promise<Schedule> {
    const { http, path } = this.#app();
    const rows: Schedule[] = await http.post(`${path}/schedules/${segment(topic)}/${name}`);
    return rows.find((row) => row.topic === topic) as Schedule;
  }
}

/** Each command applies to every workflow that has the build, unless `topic` names one. */
export class Builds {
  readonly #app: () => App;

  /** @internal */
  constructor(app: () => App) {
    this.#app = app;
  }

  async list(): Promise<Fields[]> {
    const { http, path } = this.#app();
    return (await http.get(`${path}/versions`)).filter((row: Fields) => 'build' in row);
  }

  /** Starts new jobs on this build. */
  async activate(build: string, { topic }: { topic?: string } = {}): Promise<BuildChange> {
    return this.#app().http.post(`${this.#path(build)}/activate`, undefined, { topic });
  }

  /** Moves the build's running jobs to another build, by default the current one. */
  async move(build: string,
    { to, topic }: { to?: string; topic?: string } = {}): Promise<BuildChange> {
    return this.#app().http.post(`${this.#path(build)}/move`, undefined, { to, topic });
  }

  /** Removes an old build that has no jobs or workers. */
  async forget(build: string, { topic }: { topic?: string } = {}): Promise<BuildChange> {
    return this.#app().http.change({ method: 'DELETE', path: this.#path(build), query: { topic } });
  }

  #path(build: string): string {
    return `${this.#app().path}/builds/${segment(build)}`;
  }
}

/** The messages that could not be delivered. */
export class DeadLetters {
  readonly #app: () => App;

  /** @internal */
  constructor(app: () => App) {
    this.#app = app;
  }

  /** Newest first. For the next page, pass the last id as `after`. */
  async list(filter: { text?: string; limit?: number; after?: string } = {}):
  Promise<DeadLetter[]> {
    const { http, path } = this.#app();
    return http.get(`${path}/dead-letters`, filter);
  }

  /** Sends the message again, and removes it from the list. */
  async resend(id: string): Promise<void> {
    await this.#app().http.post(`${this.#path(id)}/resend`);
  }

  async dismiss(id: string): Promise<void> {
    await this.#app().http.change({ method: 'DELETE', path: this.#path(id) });
  }

  #path(id: string): string {
    return `${this.#app().path}/dead-letters/${segment(id)}`;
  }
}
