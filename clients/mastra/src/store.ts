import { MastraCompositeStore, type RetentionConfig } from '@mastra/core/storage';
import { SpanhouseBackgroundTasks } from './collections/background-tasks.js';
import { SpanhouseBlobs } from './collections/blobs.js';
import { SpanhouseChannels } from './collections/channels.js';
import {
  SpanhouseAgents,
  SpanhouseMCPClients,
  SpanhouseMCPServers,
  SpanhousePromptBlocks,
  SpanhouseScorerDefinitions,
  SpanhouseSkills,
  SpanhouseWorkspaces,
} from './collections/editor.js';
import { SpanhouseFavorites } from './collections/favorites.js';
import { SpanhouseHarness } from './collections/harness.js';
import { SpanhouseNotifications } from './collections/notifications.js';
import { SpanhouseSchedules } from './collections/schedules.js';
import { SpanhouseThreadState } from './collections/thread-state.js';
import { SpanhouseToolProviderConnections } from './collections/tool-provider-connections.js';
import type { SpanhouseOptions } from './connection.js';
import { SpanhouseDatasets } from './datasets.js';
import { SpanhouseExperiments } from './experiments.js';
import { SpanhouseKnowledge } from './knowledge/storage.js';
import { SpanhouseMemory } from './memory.js';
import { SpanhouseObservability } from './observability.js';
import { SpanhouseScores } from './scores.js';
import { SpanhouseWorkflowDefinitions } from './workflow-definitions.js';
import { SpanhouseWorkflows } from './workflows.js';

export interface SpanhouseStoreOptions extends SpanhouseOptions {
  /** Names this store within Mastra. */
  id: string;
  /** What `prune()` deletes. */
  retention?: RetentionConfig;
}

/** Mastra's domains, on one spanhouse server. */
export class SpanhouseStore extends MastraCompositeStore {
  constructor(options: SpanhouseStoreOptions) {
    super({
      id: options.id,
      name: 'SpanhouseStore',
      retention: options.retention,
      domains: {
        memory: new SpanhouseMemory(options),
        workflows: new SpanhouseWorkflows(options),
        workflowDefinitions: new SpanhouseWorkflowDefinitions(options),
        scores: new SpanhouseScores(options),
        datasets: new SpanhouseDatasets(options),
        experiments: new SpanhouseExperiments(options),
        observability: new SpanhouseObservability(options),
        backgroundTasks: new SpanhouseBackgroundTasks(options),
        blobs: new SpanhouseBlobs(options),
        channels: new SpanhouseChannels(options),
        favorites: new SpanhouseFavorites(options),
        harness: new SpanhouseHarness(options),
        knowledge: new SpanhouseKnowledge(options),
        notifications: new SpanhouseNotifications(options),
        schedules: new SpanhouseSchedules(options),
        threadState: new SpanhouseThreadState(options),
        toolProviderConnections: new SpanhouseToolProviderConnections(options),
        agents: new SpanhouseAgents(options),
        mcpClients: new SpanhouseMCPClients(options),
        mcpServers: new SpanhouseMCPServers(options),
        promptBlocks: new SpanhousePromptBlocks(options),
        scorerDefinitions: new SpanhouseScorerDefinitions(options),
        skills: new SpanhouseSkills(options),
        workspaces: new SpanhouseWorkspaces(options),
      },
    });
  }
}
