export type { SpanhouseOptions } from './connection.js';
export { SpanhouseDatasets } from './datasets.js';
export { SpanhouseExperiments } from './experiments.js';
export { SpanhouseMemory } from './memory.js';
export { SpanhouseObservability } from './observability.js';
export { SpanhouseScores } from './scores.js';
export { SpanhouseStore, type SpanhouseStoreOptions } from './store.js';
export { SpanhouseWorkflowDefinitions } from './workflow-definitions.js';
export { SpanhouseWorkflows } from './workflows.js';
