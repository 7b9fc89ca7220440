/* The 31 operations on escalations. A refusal resolves, and bad input rejects with code 400. */
import { stringify } from '../base/json';
import { warn } from '../base/log';
import type { Data, EventSink, Fields } from '../base/types';
import { isObject, publish } from '../base/util';
import { HotMeshError } from '../errors';
import { shutdown } from '../tasks/serving';
import { endpointOf } from '../transport/connection';
import { Link } from '../transport/server';
import { eventWithDates, withDates } from './dates';
import type {
  AccumulatedItem, AccumulateItemResult, Asserting, BatchItem, ByFacet, ById, ByIdOrSignalKey,
  ByIds, CancelEscalationResult, ClaimByMetadataResult, ClaimEscalationResult, Claiming,
  CreateEscalationParams, EscalationClientConfig, EscalationEntry, EscalationQuery,
  EscalationStats, ItemRemoval, ListEscalationsParams, MigrateEscalationParams, Milestone,
  PruneEscalationsParams, ReleaseEscalationResult, RemoveAccumulatedItemResult,
  ResolveAllOrNoneParams, ResolveAllOrNoneResult, ResolveBatchItemResult, ResolveEscalationResult,
  Resolving, Scoped, StatsEscalationsParams, UpdateEscalationParams,
} from './types';

export class EscalationClient {
  static shutdown = shutdown;

  readonly #link: Link;
  readonly #events?: EventSink;

  /** Throws if there is no `connection`, and the environment names no server either. */
  constructor({ connection, events }: EscalationClientConfig = {}) {
    if (!connection) endpointOf();
    this.#link = new Link(connection);
    this.#events = events;
  }

  /* Making and reading */

  /** Gives null if the `signalKey` is in use. */
  create(params: CreateEscalationParams & { signalKey?: undefined }): Promise<EscalationEntry>;
  create(params: CreateEscalationParams): Promise<EscalationEntry | null>;
  create(params: CreateEscalationParams): Promise<EscalationEntry | null> {
    return this.#change('create', params);
  }

  /** Imports a row as it is given. Gives null if the id exists. */
  migrate(params: MigrateEscalationParams, namespace?: string): Promise<EscalationEntry | null> {
    return this.#change('migrate', params, { namespace });
  }

  get(id: string, namespace?: string): Promise<EscalationEntry | null> {
    return this.#read('get', { id, namespace });
  }

  getBySignalKey(signalKey: string, namespace?: string): Promise<EscalationEntry | null> {
    return this.#read('getBySignalKey', { signalKey, namespace });
  }

  list(params?: ListEscalationsParams): Promise<EscalationEntry[]> {
    return this.#read('list', params);
  }

  count(params?: ListEscalationsParams): Promise<number> {
    return this.#read('count', params);
  }

  stats(params?: StatsEscalationsParams): Promise<EscalationStats> {
    return this.#read('stats', params);
  }

  listDistinctTypes(namespace?: string): Promise<string[]> {
    return this.#read('listDistinctTypes', { namespace });
  }

  /** The roles that tokens and single sign-on groups have. */
  async roles(): Promise<string[]> {
    return this.#link.server.http.get('/v1/escalations/roles');
  }

  /** `metadata` is a patch, and null clears any other column. */
  update(params: UpdateEscalationParams & Asserting): Promise<EscalationEntry | null> {
    return this.#change('update', params);
  }

  appendMilestones(params: ById & { milestones: Milestone[] }): Promise<EscalationEntry | null> {
    return this.#change('appendMilestones', params);
  }

  /** Deletes old rows that are settled. Repeat it until `deleted` is 0. */
  prune(params: PruneEscalationsParams): Promise<{ deleted: number }> {
    return this.#change('prune', params);
  }

  /* Claiming and routing */

  claim(params: ById & Claiming): Promise<ClaimEscalationResult> {
    return this.#change('claim', params, { assignee: '' });
  }

  claimByMetadata(
    params: ByFacet & Claiming & { metadata?: Fields }): Promise<ClaimByMetadataResult> {
    return this.#change('claimByMetadata', params, { assignee: '' });
  }

  claimMany(params: ByIds & Claiming & { assignee: string },
  ): Promise<{ claimed: number; skipped: number }> {
    return this.#change('claimMany', params);
  }

  claimManyByQuery(params: Scoped & Claiming & { query: EscalationQuery; assignee: string },
  ): Promise<{ claimed: number; entries: EscalationEntry[] }> {
    return this.#change('claimManyByQuery', params);
  }

  release(params: ById & Asserting & { assignee?: string }): Promise<ReleaseEscalationResult> {
    return this.#change('release', params);
  }

  /** Always gives 0, because a claim lapses by itself. */
  releaseExpired(namespace?: string): Promise<number> {
    return this.#read('releaseExpired', { namespace });
  }

  escalateToRole(
    params: ById & Asserting & { targetRole: string }): Promise<EscalationEntry | null> {
    return this.#change('escalateToRole', params);
  }

  escalateManyToRole(params: ByIds & Asserting & { targetRole: string }): Promise<number> {
    return this.#change('escalateManyToRole', params);
  }

  updateManyPriority(params: ByIds & Asserting & { priority: number }): Promise<number> {
    return this.#change('updateManyPriority', params);
  }

  /* Settling */

  /** Answers the row, and wakes the job that waits on it. */
  resolve(params: ById & Resolving, namespace?: string): Promise<ResolveEscalationResult> {
    return this.#change('resolve', params, { namespace });
  }

  resolveByMetadata(
    params: ByFacet & Resolving, namespace?: string): Promise<ResolveEscalationResult> {
    return this.#change('resolveByMetadata', params, { namespace });
  }

  /** Skips the rows that a job waits on. */
  resolveMany(params: ByIds & Resolving): Promise<EscalationEntry[]> {
    return this.#change('resolveMany', params);
  }

  resolveAllOrNone(
    params: ResolveAllOrNoneParams, namespace?: string): Promise<ResolveAllOrNoneResult> {
    return this.#change('resolveAllOrNone', params, { namespace });
  }

  cancel(id: string, namespace?: string, options?: Asserting): Promise<CancelEscalationResult> {
    return this.#change('cancel', { id, namespace, assertClaim: options?.assertClaim });
  }

  /* Batches and accumulators */

  resolveBatchItem(params: ByIdOrSignalKey & BatchItem): Promise<ResolveBatchItemResult> {
    return this.#change('resolveBatchItem', params);
  }

  resolveBatchItemByMetadata(params: ByFacet & BatchItem): Promise<ResolveBatchItemResult> {
    return this.#change('resolveBatchItemByMetadata', params);
  }

  accumulateItem(params: ByIdOrSignalKey & AccumulatedItem): Promise<AccumulateItemResult> {
    return this.#change('accumulateItem', params);
  }

  accumulateItemByMetadata(params: ByFacet & AccumulatedItem): Promise<AccumulateItemResult> {
    return this.#change('accumulateItemByMetadata', params);
  }

  removeAccumulatedItem(
    params: ByIdOrSignalKey & ItemRemoval): Promise<RemoveAccumulatedItemResult> {
    return this.#change('removeAccumulatedItem', params);
  }

  removeAccumulatedItemByMetadata(
    params: ByFacet & ItemRemoval): Promise<RemoveAccumulatedItemResult> {
    return this.#change('removeAccumulatedItemByMetadata', params);
  }

  async #read(operation: string, params?: Fields): Promise<Data> {
    return withDates(await this.#link.server.http.retried(callOf(operation, params)));
  }

  /** The sink has been called with the change's events by the time that the result is given. */
  async #change(operation: string, params: Fields, defaults?: Fields): Promise<Data> {
    const call = callOf(operation, params, defaults, this.#events && true);
    const answer = await this.#link.server.http.change(call);
    const { result = answer, events = [] } = answer ?? {};

    for (const event of events) publish(this.#events, eventWithDates(event));
    if (operation.startsWith('claim')) checkAssignee(params.assignee, result);
    return withDates(result);
  }
}

let assigneeWarned = false;

/** A named token always acts under its own name, which a program may not expect. */
function checkAssignee(asked: string | undefined, { entry, entries }: Fields): void {
  const actual = (entry ?? entries?.[0])?.assigned_to;
  if (assigneeWarned || !asked || !actual || actual === asked) return;
  assigneeWarned = true;
  warn(`an escalation was claimed for "${actual}", the token's name, and not for "${asked}"; only `
    + 'the admin token can act for others');
}

function callOf(operation: string, given?: Fields, defaults: Fields = {}, withEvents?: boolean) {
  if (given != null && !isObject(given)) {
    throw new HotMeshError(400, `the parameters of ${operation} must be an object`);
  }

  const params: Fields = { ...given, withEvents };
  for (const [name, value] of Object.entries(defaults)) params[name] ??= value;

  // JSON writes these as null, which would drop a filter or clear a column.
  for (const [name, value] of Object.entries(params)) {
    if ((value instanceof Date || typeof value === 'number') && !Number.isFinite(Number(value))) {
      throw new HotMeshError(400, `"${name}" of ${operation} is ${value}`);
    }
  }
  return { path: `/v1/escalations/${operation}`, body: stringify(params) };
}
