// Where events differ from core's in-memory store on purpose: the step, our answer, and why.
// Besides these, a field that was left out is `null` here and absent there, and cursors are spelled otherwise.
import { THROWS } from '../differential/transcript.mjs';

const each = (scripts, step, ours, reason) => scripts.map(script => [`${script}: ${step}`, { ours, reason }]);

export const DIFFERENCES = Object.fromEntries([
  ...each(
    ['logs', 'metrics', 'scores', 'feedback'],
    'no id',
    'succeeds',
    "Mastra's types allow it, so the adapter makes one",
  ),
  ...each(
    ['logs', 'metrics'],
    'poll after it was sent again',
    2,
    'A write does not look for an earlier copy',
  ),
  ...each(['scores', 'feedback'], 'exclusive ends', 2, 'In memory they are ignored; DuckDB obeys them'),
  ...each(
    ['metricAnalytics'],
    'last',
    16,
    'The latest, as in DuckDB; in memory it is the last that was saved',
  ),
  ...each(
    ['metricAnalytics'],
    'inner percentiles',
    [4, 2.5],
    'Interpolated, as in DuckDB and for scores in memory',
  ),
  ...each(
    ['scoreAnalytics', 'feedbackAnalytics'],
    'an unknown dimension',
    THROWS,
    'As in DuckDB; in memory it is a group of null',
  ),
  ...each(['scoreAnalytics'], 'count_distinct', 9, 'It counts different scores; in memory it is always 0'),
  ...each(
    ['feedbackAnalytics'],
    'count_distinct',
    8,
    'It counts different numbers; in memory it is always 0',
  ),
]);
