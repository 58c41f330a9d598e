// One of the processes that race to resume a run. It says when it is ready, and then what it paid.
import { once } from 'node:events';
import { SpanhouseStore } from 'spanhouse-mastra';
import { createApp } from './app.mjs';

const { workflow, payments } = createApp(new SpanhouseStore({ id: 'racer', url: process.argv[2] }));
const run = await workflow.createRun({ runId: process.argv[3] });
process.send('ready');
await once(process, 'message');
const status = await run.resume({ step: 'approve', resumeData: { ok: true } }).then(
  result => result.status,
  () => 'refused',
);
process.send({ status, payments }, () => process.exit());
