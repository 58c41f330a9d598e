import { MastraCompositeStore } from '@mastra/core/storage';
import type { SpanhouseOptions } from './connection.js';
import { SpanhouseDatasets } from './datasets.js';
import { SpanhouseExperiments } from './experiments.js';
import { SpanhouseMemory } from './memory.js';
import { SpanhouseObservability } from './observability.js';
import { SpanhouseScores } from './scores.js';
import { SpanhouseWorkflowDefinitions } from './workflow-definitions.js';
import { SpanhouseWorkflows } from './workflows.js';

export interface SpanhouseStoreOptions extends SpanhouseOptions {
  /** Names this store within Mastra. */
  id: string;
}

/** All seven domains, on one spanhouse server. */
export class SpanhouseStore extends MastraCompositeStore {
  constructor(options: SpanhouseStoreOptions) {
    super({
      id: options.id,
      name: 'SpanhouseStore',
      domains: {
        memory: new SpanhouseMemory(options),
        workflows: new SpanhouseWorkflows(options),
        workflowDefinitions: new SpanhouseWorkflowDefinitions(options),
        scores: new SpanhouseScores(options),
        datasets: new SpanhouseDatasets(options),
        experiments: new SpanhouseExperiments(options),
        observability: new SpanhouseObservability(options),
      },
    });
  }
}
