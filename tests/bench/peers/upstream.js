// HotMesh for Node, on our manifests. Each of its engines and workers handles one message at a
// time, so concurrency comes from having several.
'use strict';
const fs = require('fs');
const path = require('path');
const { setTimeout: sleep } = require('timers/promises');

process.env.HMSH_LOGLEVEL = 'error';
const { HotMesh } = require('@hotmeshio/hotmesh');
const Redis = require('ioredis');

// Its timers are rounded down to slots of the clock, and polled once a slot from the engine's
// start. Their error depends on the offset between the two, so that is pinned to the middle.
const SLOT_MS = 5000;

async function parking(mesh, pick, server) {
  const redis = new Redis(server);
  const resumed = new Map();

  await mesh.psub('parked.done.*', (topic, job) => resumed.get(job.metadata.jid)(job.data));
  return {
    start: (input) => pick(input).pub('parked.run', input),
    hasParked: async (jobs) => await redis.xlen('hmsh:parked:x:') === 0 &&
      (await redis.keys('*:parked.resume:*')).length === jobs,
    resume: (id, reply) => new Promise((resolve, reject) => {
      resumed.set(id, resolve);
      mesh.hook('parked.resume', { id, reply }).catch(reject);
    }),
  };
}

module.exports = async ({ flow, index, server, step, engines = 1, workers = 1 }) => {
  const connection = () => ({ class: Redis, options: { ...server } });
  const callback = async ({ metadata, data }) =>
    ({ metadata: { ...metadata }, status: 'success', code: 200, data: step(data) });
  const worker = () => ({ topic: 'bench.step', connection: connection(), callback });
  const meshes = [];
  const pick = (input) => meshes[input.n % meshes.length];

  if (flow === 'timers') await sleep((SLOT_MS * 1.5 - Date.now() % SLOT_MS) % SLOT_MS);
  while (meshes.length < engines) {
    meshes.push(await HotMesh.init({
      appId: flow,
      logLevel: 'error',
      engine: { connection: connection() },
      workers: Array.from({ length: meshes.length ? 0 : workers }, worker),
    }));
  }
  if (index === 0) {
    // Text is taken for a path unless it starts with "app:".
    const manifest = fs.readFileSync(path.join(__dirname, `../${flow}.yaml`), 'utf8');
    await meshes[0].deploy(manifest.replace(/^#.*\n/gm, ''));
    await meshes[0].activate('1');
  }
  if (flow === 'parked') return parking(meshes[0], pick, server);
  return { run: async (input) => (await pick(input).pubsub(`${flow}.run`, input, null, 90000)).data };
};
