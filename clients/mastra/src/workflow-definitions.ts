import {
  type CreateWorkflowDefinitionInput,
  type ListWorkflowDefinitionsInput,
  type ListWorkflowDefinitionsOutput,
  type UpdateWorkflowDefinitionInput,
  type WorkflowDefinition,
  WorkflowDefinitionsStorage,
} from '@mastra/core/storage';
import { Connection, type SpanhouseOptions } from './connection.js';
import { path, reader, type Wire } from './wire.js';

const readDefinition = reader<WorkflowDefinition>({
  optional: ['description', 'metadata', 'schedule', 'authorId'],
});

/** Workflows that were added while the app ran, for it to load when it starts. */
export class SpanhouseWorkflowDefinitions extends WorkflowDefinitionsStorage {
  readonly #api: Connection;

  constructor(options: SpanhouseOptions) {
    super();
    this.#api = new Connection(options);
  }

  async close(): Promise<void> {
    this.#api.close();
  }

  override dangerouslyClearAll(): Promise<void> {
    return this.#api.write('DELETE', '/state/domains/workflowDefinitions');
  }

  override async upsert(
    body: CreateWorkflowDefinitionInput | UpdateWorkflowDefinitionInput,
  ): Promise<WorkflowDefinition> {
    return readDefinition(await this.#api.call('PUT', path`/workflow-definitions/${body.id}`, { body }));
  }

  override get(id: string): Promise<WorkflowDefinition | null> {
    return this.#api.find(path`/workflow-definitions/${id}`, readDefinition);
  }

  override async list({
    status,
    authorId,
  }: ListWorkflowDefinitionsInput = {}): Promise<ListWorkflowDefinitionsOutput> {
    type List = { definitions: Wire[]; total: number };
    const list = await this.#api.call<List>('GET', '/workflow-definitions', { query: { status, authorId } });
    return { definitions: list.definitions.map(readDefinition), total: list.total };
  }

  override delete(id: string): Promise<void> {
    return this.#api.writeIfFound('DELETE', path`/workflow-definitions/${id}`);
  }
}
