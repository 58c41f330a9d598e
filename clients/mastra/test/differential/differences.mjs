// Where this adapter answers otherwise than @mastra/libsql on purpose: the step, our answer, and why.
// Besides these, an empty field of a record may be `null` in one store and absent in the other.
import { KINDS } from './editor.mjs';
import { THROWS } from './transcript.mjs';

const SUCCEEDS = 'succeeds';

const LIST = [
  [
    'threads: list by a nested value',
    ['a'],
    "Mastra's in-memory store compares nested values; libsql refuses them",
  ],
  ['resources: merge', 'text!', 'libsql does not offer the atomic merge of working memory'],
  [
    'messages: total that was not asked for',
    2,
    'With includeTotal false nothing is counted, and total is a lower bound',
  ],
  [
    'messages: list page 1 of all',
    THROWS,
    'All records are one page, as in memory; libsql gives the first page again',
  ],
  ['messages: list a system message', ['s'], 'What was saved is listed; libsql hides system messages'],
  [
    'messages: save without a resource',
    SUCCEEDS,
    "resourceId is optional in Mastra's type; libsql demands it",
  ],
  [
    'observationalMemory: metadata at the start',
    {},
    "The record is made by core's rules, which start with an empty object",
  ],
  ['observationalMemory: times of a chunk', 'Date(10)', "Mastra's type says Date; libsql gives text"],
  [
    'observationalMemory: message ids that were left out',
    ['m0'],
    "Core's rules keep the earlier ids; libsql clears them",
  ],
  ['ownFeatures: step guards', true, 'libsql does not offer them'],
  ['ownFeatures: merge within a lost run', 'refused for ada', 'libsql does not offer the atomic merge'],
  ['prunedRuns: the run journal is reported', false, 'The run journal is off, so it has no table'],
  [
    'workflowDefinitions: schedule',
    { cron: '0 * * * *' },
    "The schedule is part of Mastra's record; libsql does not return it",
  ],
  [
    'scores: a replaced score keeps its time',
    true,
    'A score that is saved again keeps its place in lists, as in memory',
  ],
  ['scores: time of a stored score', 'Date(now)', "Mastra's type says Date; libsql gives text"],
  [
    'experiments: add a result to none',
    THROWS,
    'No list or delete would ever reach a result without its experiment',
  ],
  [
    'experiments: result after its dataset is deleted',
    true,
    'An experiment that stays keeps its results, as in memory; libsql deletes them',
  ],
  [
    'observability: payloads of a structure',
    ['metadata', 'scope', 'tags', 'inputPreview', 'outputPreview'],
    "Mastra's light record has metadata and no requestContext; libsql has it the other way round",
  ],
  ['observability: some spans', ['step', 'a'], 'libsql does not offer getSpans'],
  [
    'observability: list branches',
    [['c', 'b', 'tool', 'a'], ['tool'], []],
    'libsql does not offer listBranches',
  ],
  ['observability: list after an exclusive start', ['c'], 'libsql ignores startExclusive'],
  ['observability: list by a number in the metadata', ['a'], 'libsql finds only strings'],
  ['observability: list by experiment', ['b'], 'libsql ignores this filter'],
  ['observability: list by trace id', ['b'], 'libsql ignores this filter'],
  ['observability: list what is new', [], 'libsql has no delta polling, and answers with the first page'],
  [
    'observability: end after it is taken back',
    'Date(7)',
    'An ended copy outranks a running one, so that late writes do no harm',
  ],
  [
    'observability: move a start',
    THROWS,
    "The start is part of the table's key. Mastra's exporter never changes it",
  ],
  [
    'observability: trace after reuse',
    false,
    'A deleted trace stays deleted, so that no late or repeated batch brings it back',
  ],
  [
    'backgroundTasks: left after a delete by thread',
    ['a', 'c'],
    'libsql ignores this filter, and deletes more',
  ],
  ['scorerDefinitions: list by project', ['b'], 'libsql does not keep the project of a scorer'],
  [
    'knowledge: searchPages {"query":"ÉMILE"}',
    ['rules'],
    'Any letter matches in either case; in libsql only ASCII does',
  ],
  // libsql refuses both for skills and workspaces.
  ...KINDS.filter(({ noun }) => !['skill', 'workspace'].includes(noun)).flatMap(({ domain }) => [
    [
      `${domain}: create again`,
      THROWS,
      'The entity and its versions stay, as in memory; libsql overwrites it',
    ],
    [`${domain}: take a number again`, THROWS, 'A number names one version, as in memory'],
  ]),
];

export const DIFFERENCES = Object.fromEntries(LIST.map(([step, ours, reason]) => [step, { ours, reason }]));
