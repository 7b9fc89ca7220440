// A flow three deep: the innermost child runs first, and each parent reads its child's result.
'use strict';
const { FlowProducer, QueueEvents, Worker } = require('bullmq');

module.exports = async ({ server: connection, step }) => {
  const pending = new Map();
  const work = async (job) =>
    step(job.name === 'step1' ? job.data : Object.values(await job.getChildrenValues())[0]);

  // The last step has a queue to itself, so that the caller reads no events but those it needs.
  const workers = ['steps', 'last']
    .map((queue) => new Worker(queue, work, { connection, concurrency: 128 }));
  const producer = new FlowProducer({ connection });
  const events = new QueueEvents('last', { connection, lastEventId: '0' });
  events.on('completed', ({ jobId, returnvalue }) => pending.get(jobId).resolve(returnvalue));
  events.on('failed', ({ jobId, failedReason }) =>
    pending.get(jobId).reject(new Error(failedReason)));
  await Promise.all([producer, events, ...workers].map((each) => each.waitUntilReady()));

  return {
    run: (data) => {
      const jobId = `job${data.n}`;
      const first = { name: 'step1', queueName: 'steps', data };
      const second = { name: 'step2', queueName: 'steps', children: [first] };
      return new Promise((resolve, reject) => {
        pending.set(jobId, { resolve, reject });
        producer.add({ name: 'step3', queueName: 'last', opts: { jobId }, children: [second] })
          .catch(reject);
      }).finally(() => pending.delete(jobId));
    },
  };
};
