// usage: node worker.js REDIS_SOCKET APP. A worker of HotMesh for Node, as its users write them.
'use strict';

const fs = require('node:fs');
const { HotMesh } = require('@hotmeshio/hotmesh');
const Redis = require('ioredis');

const [path, appId] = process.argv.slice(2);

async function work({ metadata, data }) {
  const attempt = (metadata.try ?? 0) + 1;
  console.log(`started ${metadata.jid}`);
  while (data.hold && !fs.existsSync(metadata.jid)) {
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
  if (data.throws) {
    throw new Error(data.throws);
  }
  if (attempt <= data.failures) {
    return { status: 'error', code: 503, metadata, data: { message: `cold ${attempt}` } };
  }
  const { jid, gid, dad, aid } = metadata; // the least that a function may return
  return { metadata: { jid, gid, dad, aid }, data: { n: data.n + 1, attempt } };
}

HotMesh.init({
  appId,
  logLevel: 'error',
  workers: [{ topic: 'work', connection: { class: Redis, options: { path } }, callback: work }],
}).then(() => console.log('ready'));
