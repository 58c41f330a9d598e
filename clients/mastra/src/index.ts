export { SpanhouseBackgroundTasks } from './collections/background-tasks.js';
export { SpanhouseBlobs } from './collections/blobs.js';
export { SpanhouseChannels } from './collections/channels.js';
export {
  SpanhouseAgents,
  SpanhouseMCPClients,
  SpanhouseMCPServers,
  SpanhousePromptBlocks,
  SpanhouseScorerDefinitions,
  SpanhouseSkills,
  SpanhouseWorkspaces,
} from './collections/editor.js';
export { SpanhouseFavorites } from './collections/favorites.js';
export { SpanhouseHarness } from './collections/harness.js';
export { SpanhouseNotifications } from './collections/notifications.js';
export { SpanhouseSchedules } from './collections/schedules.js';
export { SpanhouseThreadState } from './collections/thread-state.js';
export { SpanhouseToolProviderConnections } from './collections/tool-provider-connections.js';
export type { SpanhouseOptions } from './connection.js';
export { type CopyOptions, type CopyReport, copyStore } from './copy/copy-store.js';
export { SpanhouseDatasets } from './datasets.js';
export { SpanhouseExperiments } from './experiments.js';
export { SpanhouseKnowledge } from './knowledge/storage.js';
export { SpanhouseMemory } from './memory.js';
export { SpanhouseObservability } from './observability.js';
export { SpanhouseScores } from './scores.js';
export { SpanhouseStore, type SpanhouseStoreOptions } from './store.js';
export { SpanhouseVector, type SpanhouseVectorFilter, type SpanhouseVectorOptions } from './vector.js';
export { SpanhouseWorkflowDefinitions } from './workflow-definitions.js';
export { SpanhouseWorkflows } from './workflows.js';
