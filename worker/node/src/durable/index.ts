import { registerLogger } from '../base/log';
import type { Data } from '../base/types';
import { guid, uuid } from '../base/util';
import { HotMeshError } from '../errors';
import { shutdown } from '../tasks/serving';
import { Connection } from '../transport/connection';
import { getContext } from './activity';
import { Client } from './client';
import { WorkflowHandle } from './handle';
import * as interceptors from './interceptors';
import { registerCodec } from './payloads';
import { registerActivityWorker, Worker } from './worker';
import * as calls from './workflow';
import { Entity } from './workflow/entity';
import { Search } from './workflow/search';

export { Client, Connection, Entity, Search, Worker, WorkflowHandle };

/** The calls of a workflow function. It is a plain object, so that a test can replace one. */
export const workflow = { ...calls };
export const activity = { getContext };

function noWorkerRoles(..._: Data[]): Promise<Data> {
  return Promise.reject(new HotMeshError(501, 'workers have no Postgres roles, because they use '
    + 'only HTTP; give each a token from "hotmeshctl token create"'));
}

export class Durable {
  static Connection = Connection;
  static Client = Client;
  static Worker = Worker;
  static Handle = WorkflowHandle;
  static Search = Search;
  static Entity = Entity;
  static workflow = workflow;
  static activity = activity;

  static registerActivityWorker = registerActivityWorker;
  static registerCodec = registerCodec;
  static registerLogger = registerLogger;
  static didInterrupt = calls.didInterrupt;
  static guid = guid;
  static uuid = uuid;
  static shutdown = shutdown;

  static registerInboundInterceptor = interceptors.registerInboundInterceptor;
  static registerOutboundInterceptor = interceptors.registerOutboundInterceptor;
  static registerActivityInboundInterceptor = interceptors.registerActivityInboundInterceptor;
  static clearInterceptors = interceptors.clearInterceptors;
  static clearOutboundInterceptors = interceptors.clearOutboundInterceptors;
  static clearActivityInboundInterceptors = interceptors.clearActivityInboundInterceptors;

  static provisionWorkerRole = noWorkerRoles;
  static rotateWorkerPassword = noWorkerRoles;
  static revokeWorkerRole = noWorkerRoles;
  static listWorkerRoles = noWorkerRoles;
}
