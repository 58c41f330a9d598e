/** What Mastra's editor stores. */

import {
  AgentsStorage,
  MCPClientsStorage,
  MCPServersStorage,
  PromptBlocksStorage,
  ScorerDefinitionsStorage,
  SkillsStorage,
  WorkspacesStorage,
} from '@mastra/core/storage';
import { versioned } from './versioned.js';

const fields = ['authorId', 'metadata'];

export class SpanhouseAgents extends versioned(AgentsStorage, {
  noun: 'agent',
  parent: 'agentId',
  fields: [...fields, 'visibility'],
  favoriteType: 'agent',
}) {}

export class SpanhousePromptBlocks extends versioned(PromptBlocksStorage, {
  noun: 'promptBlock',
  parent: 'blockId',
  fields,
}) {}

export class SpanhouseScorerDefinitions extends versioned(ScorerDefinitionsStorage, {
  noun: 'scorerDefinition',
  parent: 'scorerDefinitionId',
  fields: [...fields, 'organizationId', 'projectId'],
}) {}

export class SpanhouseMCPClients extends versioned(MCPClientsStorage, {
  noun: 'mcpClient',
  parent: 'mcpClientId',
  fields,
  listedStatus: 'published',
}) {}

export class SpanhouseMCPServers extends versioned(MCPServersStorage, {
  noun: 'mcpServer',
  parent: 'mcpServerId',
  fields,
  listedStatus: 'published',
}) {}

export class SpanhouseSkills extends versioned(SkillsStorage, {
  noun: 'skill',
  parent: 'skillId',
  fields: ['authorId', 'visibility'],
  revised:
    'name description instructions license compatibility source references scripts assets files metadata tree'.split(
      ' ',
    ),
  favoriteType: 'skill',
}) {}

export class SpanhouseWorkspaces extends versioned(WorkspacesStorage, {
  noun: 'workspace',
  parent: 'workspaceId',
  fields,
  revised: 'name description filesystem sandbox mounts search skills tools autoSync operationTimeout'.split(
    ' ',
  ),
}) {}
