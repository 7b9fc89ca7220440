import { DurableFatalError, workflow } from 'hotmesh';
import type * as activities from './activities.js';

const { reserve, charge, refund, remind, ship } = workflow.proxyActivities<typeof activities>({
  startToCloseTimeout: '30s',
  retry: { maximumAttempts: 5 }, // Counts retries: 6 attempts, 5, 25 and then 120 s apart.
});

async function isApproved(placed: activities.Order): Promise<boolean> {
  const answer = workflow.condition<{ approved: boolean }>(`approve-${placed.id}`,
    { role: 'manager', description: `An order of ${placed.total}`, timeout: '7 days' });

  for (;;) {
    const first = await Promise.race([answer, workflow.sleep('36 hours')]);
    if (typeof first !== 'number') return !!first && first.approved;
    await remind(placed);
  }
}

export async function order(placed: activities.Order): Promise<string> {
  const [, { payment }] = await Promise.all([reserve(placed), charge(placed)]);
  try {
    if (placed.total > 500 && !await isApproved(placed)) throw new DurableFatalError('rejected');
    return await ship(placed);
  } catch (error) {
    await workflow.CancellationScope.nonCancellable(() => refund(payment));
    throw error;
  }
}
