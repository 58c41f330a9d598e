// Our grammar of TraceQL against that of Grafana's query editor.

import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';

import { parser } from '@grafana/lezer-traceql';

import { serve } from './support/spanhouse.mjs';

let server;
before(async () => { server = await serve(); });
after(() => server?.stop());

function grafanaReads(query) {
  let isClean = true;
  parser.parse(query).iterate({ enter: node => { isClean &&= !node.type.isError; } });
  return isClean;
}

const ask = (route, parameters) => fetch(`${server.endpoints.api}/api/v1/${route}?${new URLSearchParams(parameters)}`);

/** What is wrong with a query, or null. The step is read after it, so nothing is run. */
async function mistakeIn(query) {
  const problem = await (await ask('stats/series', { query, step: 'none' })).json();
  assert.match(problem.field, /^(query|step)$/);
  return problem.field === 'query' ? problem.detail : null;
}

let seed = 1;
function below(count) {
  seed = (seed * 48271) % 2147483647;
  return seed % count;
}

const STRUCTURE = ['>', '>>', '<', '<<', '~'].flatMap(sign => [sign, `!${sign}`, `&${sign}`]);

/** Each rule's alternatives, as words. The first never recurses, and the types always agree. */
const RULES = {
  QUERY: ['PIPELINE', 'PIPELINE', 'PIPELINE with ( most_recent = true )', 'PIPELINE | METRIC'],
  PIPELINE: ['SETS', 'SETS', 'PIPELINE | STAGE', 'PIPELINE | STAGE'],
  STAGE: ['coalesce()', 'SETS', 'by ( FIELD )', 'select ( FIELDS )', 'SCALAR ORDER NUMBER', 'SCALAR ORDER SCALAR'],
  SETS: ['{ }', '{ TEST }', '{ TEST }', '{ TEST }', '( SETS )', 'SETS JOIN SETS', '( PIPELINE ) JOIN ( PIPELINE )'],
  JOIN: ['&&', '||', '&&', '||', ...STRUCTURE],
  SCALAR: ['count()', 'AGGREGATE ( AMOUNT )', '( SCALAR )', 'SCALAR SIGN NUMBER'],
  AGGREGATE: ['avg', 'min', 'max', 'sum'],
  METRIC: ['FUNCTION', 'FUNCTION by ( FIELDS )', 'FUNCTION by ( FIELDS ) | RANK ( 3 )', 'compare ( { TEST } )', 'compare ( { TEST } , 5 , 1 , 2 )'],
  FUNCTION: ['rate()', 'count_over_time()', 'OVER_TIME ( COUNTED )', 'quantile_over_time ( COUNTED , 0.5 , 0.99 )'],
  OVER_TIME: ['min_over_time', 'max_over_time', 'avg_over_time', 'sum_over_time', 'histogram_over_time'],
  RANK: ['topk', 'bottomk'],
  TEST: [
    'AMOUNT ORDER NUMBER', 'AMOUNT ORDER AMOUNT', 'WORDED ORDER STRING', 'WORDED MATCH STRING', 'ATTRIBUTE EQUALS CONSTANT',
    'STATUS_FIELD EQUALS STATUS', 'KIND_FIELD EQUALS KIND', '! ( TEST )', '( TEST )', 'TEST && TEST', 'TEST || TEST', 'true',
  ],
  AMOUNT: ['COUNTED', 'COUNTED', '- COUNTED', '( AMOUNT )', 'AMOUNT SIGN NUMBER', 'NUMBER SIGN AMOUNT'],
  FIELDS: ['FIELD', 'FIELD , FIELDS'],
  FIELD: ['COUNTED', 'WORDED', 'STATUS_FIELD', 'KIND_FIELD'],
  COUNTED: ['duration', 'ATTRIBUTE', 'ATTRIBUTE', 'span:duration', 'traceDuration', 'trace:duration', 'event:timeSinceStart'],
  WORDED: [
    'name', 'ATTRIBUTE', 'ATTRIBUTE', 'statusMessage', 'rootName', 'rootServiceName', 'span:name', 'span:id', 'span:parentID',
    'span:statusMessage', 'trace:id', 'trace:rootName', 'trace:rootService', 'event:name', 'link:traceID', 'link:spanID',
    'instrumentation:name', 'instrumentation:version',
  ],
  ATTRIBUTE: ['.a', 'span.http.status_code', 'resource.k8s.pod-name', 'event.a/b', 'link.a', 'instrumentation.a', 'span."a=b"', '.a."b,c".d'],
  STATUS_FIELD: ['status', 'span:status'],
  KIND_FIELD: ['kind', 'span:kind'],
  STATUS: ['ok', 'error', 'unset'],
  KIND: ['unspecified', 'internal', 'server', 'client', 'producer', 'consumer'],
  CONSTANT: ['nil', 'true', 'false'],
  NUMBER: ['1', '404', '2.5', '10ns', '3us', '3µs', '250ms', '1.5s', '2m', '1h'],
  STRING: ['"a"', '""', '"a\\"b"', '`\\d+`', '"é|.*"'],
  ORDER: ['=', '!=', '<', '<=', '>', '>='],
  EQUALS: ['=', '!='],
  MATCH: ['=~', '!~'],
  SIGN: ['+', '-', '*', '/', '%', '^'],
};

function words(rule = 'QUERY', depth = 0) {
  const alternatives = RULES[rule];
  if (!alternatives) return [rule];
  return alternatives[depth > 7 ? 0 : below(alternatives.length)].split(' ').flatMap(word => words(word, depth + 1));
}

test('both read the queries that a grammar of the common language makes', async () => {
  for (let round = 0; round < 1000; round++) {
    const query = words().join(below(5) ? ' ' : ' /* note */\n');
    assert.ok(grafanaReads(query), query);
    assert.equal(await mistakeIn(query), null, query);
  }
});

test('those queries also run', async () => {
  for (let round = 0; round < 40; round++) {
    const query = words().join(' ');
    const response = await ask(/rate|_over_time|compare/.test(query) ? 'stats/series' : 'traces', { query });
    assert.equal(response.status, 200, `${query}: ${await response.text()}`);
  }
});

test('with a word dropped, doubled or moved, what Grafana marks as wrong is refused', async () => {
  let wrong = 0;
  for (let round = 0; round < 2000; round++) {
    const all = words();
    const at = below(all.length);
    const [word] = all.splice(at, 1);
    [() => {}, () => all.splice(at, 0, word, word), () => all.splice(at + 1, 0, word)][below(3)]();
    const query = all.join(' ');
    if (grafanaReads(query)) continue;
    wrong++;
    assert.match(await mistakeIn(query) ?? '', /^query: line 1, column \d+: /, query);
  }
  assert.ok(wrong > 1000, `only ${wrong} were wrong`);
});

test('we read what Tempo has and the editor lacks, and refuse what only the editor reads', async () => {
  for (const query of [
    '{ .a = 1e3 || .a = .5 || .a = minInt }', '{ duration > 1h30m || duration < 1d }', '{ .é = 1 }', '{ span:childCount > 1 }',
    '{ nestedSetParent < 0 }', '({} | count()) > ({} | count())', '{} | rate() > 1', '({} | rate()) / ({} | rate())',
    '{} | rate() with (sample=0.1, exemplars=10)',
  ]) {
    assert.deepEqual([grafanaReads(query), await mistakeIn(query)], [false, null], query);
  }
  for (const query of [
    '{ .a = $variable }', '{ parent.a = 1 }', '{ name = 1 }', '{} | 1 < 2', '{} | count() =~ 1', '{} | select(.a + 1)',
    '{} | by(.a, .b)', '{} | topk(2)', 'rate()',
  ]) {
    assert.ok(grafanaReads(query) && await mistakeIn(query), query);
  }
});
