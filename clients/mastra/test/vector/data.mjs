// Seeded vectors, the exact answers to searches in them, and calls that tests and the benchmark share.

/** Numbers from 0 to 1, by xorshift. */
export function seeded(seed) {
  let state = Math.imul(seed, 0x9e3779b1) | 1;
  return () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  };
}

/** Makes vectors around a few centres, as embeddings of texts on a few topics are. */
export function clustered({ dimension, clusters, seed }) {
  const random = seeded(seed);
  const normal = () => Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());
  const centres = Array.from({ length: clusters }, () => Array.from({ length: dimension }, normal));
  return () => centres[Math.floor(random() * clusters)].map(number => Math.fround(number + normal()));
}

function dot(a, b) {
  let sum = 0;
  for (let at = 0; at < a.length; at++) sum += a[at] * b[at];
  return sum;
}

export const SCORES = {
  cosine: (a, b) => dot(a, b) / Math.sqrt(dot(a, a) * dot(b, b)) || 0,
  euclidean: (a, b) => 1 / (1 + Math.hypot(...a.map((number, at) => number - b[at]))),
  dotproduct: dot,
};

/** The best of `rows`, which are `{ id, vector }`. */
export function exact(rows, query, topK, metric = 'cosine') {
  const scored = rows.map(({ id, vector }) => ({ id, score: SCORES[metric](vector, query) }));
  return scored.sort((a, b) => b.score - a.score || (a.id < b.id ? -1 : 1)).slice(0, topK);
}

export const upsertRows = (store, indexName, rows, more) =>
  store.upsert({
    indexName,
    ids: rows.map(row => row.id),
    vectors: rows.map(row => row.vector),
    metadata: rows.map(row => row.metadata),
    ...more,
  });

/** How many searches `server` has run in `memory` or in `clickhouse`. */
export async function searchesIn(server, place) {
  const text = await (await fetch(`${server.url}/metrics`)).text();
  return Number(text.match(`spanhouse_vector_searches_total{in="${place}"} (\\d+)`)?.[1] ?? 0);
}
