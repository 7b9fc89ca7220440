// The Node workflow that tests/releases/record parks: one step that has ended, and one that waits.
'use strict';
const { Worker, workflow } = require(process.argv[2]);

const { nodeEcho } = workflow.proxyActivities({ activities: { nodeEcho: async (data) => data } });

async function nodeFunction(data) {
  const first = await nodeEcho(data);
  await workflow.condition('node');
  return first;
}

Worker.create({ namespace: 'kept', workflow: nodeFunction });
