// One of the processes that race for a run. Each message asks for a claim, or for rounds of `contest`.
import { isRunFenceConflictError } from '@mastra/core/storage';
import { SpanhouseWorkflows } from 'spanhouse-mastra';

const [url, ownerId] = process.argv.slice(2);
const workflows = new SpanhouseWorkflows({ url });
const claim = args => workflows.claimRunOwnership({ ownerId, leaseMs: 60_000, ...args });

/** The generations that it held. Each adds a step to the snapshot, unless it has lost the run by then. */
async function contest(runId, rounds) {
  const held = [];
  for (let round = 0; round < rounds; round++) {
    const { generation } = (await claim({ runId, force: true })).record;
    const write = { stepId: `by ${generation}`, result: { status: 'success' }, requestContext: {} };
    const wrote = await workflows
      .updateWorkflowResults({ workflowName: 'race', runId, ...write, fence: { runId, generation, ownerId } })
      .then(
        () => true,
        error => (isRunFenceConflictError(error) ? false : Promise.reject(error)),
      );
    held.push({ generation, wrote });
  }
  return held;
}

process.on('disconnect', () => process.exit());
process.on('message', async ({ rounds, ...args }) => {
  process.send(await (rounds ? contest(args.runId, rounds) : claim(args)));
});
process.send('ready');
