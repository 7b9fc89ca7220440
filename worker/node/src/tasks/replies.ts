/* A poller's replies. They travel with its next take, or on their own while a take is waiting. */
import { Code, hasCode } from '../base/failures';
import { warn } from '../base/log';
import type { Failure } from '../base/types';
import { HotMeshError } from '../errors';
import { BATCH_CHARACTERS, listText, takeBatch } from '../transport/batch';
import { isOutage } from '../transport/http';
import type { App } from '../transport/server';
import type { Leases } from './leases';
import { type Answer, errorAnswer } from './task';

const REQUESTS_AT_ONCE = 2;

export interface Reply {
  id: string;
  text: string;
  /** It reports that the task's real reply was refused. */
  substitute?: boolean;
}

type Refusal = Failure & { id: string };

function replyOf(id: string, answer: Answer): Reply {
  return { id, text: `{"id":${JSON.stringify(id)},${answer}}` };
}

export class Replies {
  private readonly queue: Reply[] = [];
  private requests = 0;

  constructor(private readonly app: App, private readonly leases: Leases,
    private readonly onChange: () => void) {}

  get idle(): boolean {
    return !this.queue.length && !this.requests;
  }

  add(taskId: string, answer: Answer): void {
    this.queue.push(replyOf(taskId, answer));
    this.onChange();
  }

  /** The replies for a take. The caller must pass them to `stored` or `flush` afterwards. */
  forTake(): Reply[] {
    const large = (this.queue[0]?.text.length ?? 0) > BATCH_CHARACTERS;
    return large ? [] : takeBatch(this.queue);
  }

  stored(batch: Reply[], refusals: Refusal[] = []): void {
    for (const reply of batch) {
      const refusal = refusals.find(({ id }) => id === reply.id);
      if (refusal) this.refused(reply, refusal);
      else this.leases.remove(reply.id);
    }
  }

  /** Sends what is queued, after the replies of a take that has failed. */
  flush(unstored: Reply[] = []): void {
    this.queue.unshift(...unstored);
    while (this.queue.length && this.requests < REQUESTS_AT_ONCE) {
      this.requests++;
      void this.send(takeBatch(this.queue)).then(() => {
        this.requests--;
        this.leases.add([]);
        this.onChange();
      });
    }
  }

  /** Stores a line that does not finish its task. */
  readonly storeProgress = async (taskId: string, answer: Answer): Promise<void> => {
    const { errors } = await this.app.http.retried(this.call([replyOf(taskId, answer)]));
    if (errors?.length) throw new HotMeshError(errors[0].code, errors[0].message);
  };

  private call(batch: Reply[]) {
    return { path: `${this.app.path}/tasks/reply`, body: `{"replies":${listText(batch)}}` };
  }

  private async send(batch: Reply[]): Promise<void> {
    const { http } = this.app;
    for (let failures = 0; !http.closed; failures++) {
      try {
        return this.stored(batch, (await http.send(this.call(batch))).errors);
      } catch (error) {
        if (isOutage(error)) {
          await http.backOff(failures);
        } else if (batch.length > 1 && hasCode(error, 400, 413)) {
          await this.send(batch.splice(0, batch.length >> 1));
        } else if (!http.closed) {
          return batch.forEach((reply) => this.refused(reply, error as Failure));
        }
      }
    }
  }

  /** Another attempt would give the same reply, so a reply that cannot be used fails the task. */
  private refused({ id, substitute }: Reply, { code, message }: Failure): void {
    if (!substitute && (code === 400 || code === Code.TOO_BIG)) {
      const failure = { code, message: `its result was refused: ${message}`, retryable: false };
      this.queue.push({ ...replyOf(id, errorAnswer(failure)), substitute: true });
      this.onChange();
    } else {
      warn(`the reply to a task of app "${this.app.id}" was refused: ${message}`);
      this.leases.remove(id);
    }
  }
}
