// Writes down a script's answers in a form that two stores can share.
import assert from 'node:assert/strict';
import { setImmediate as turn } from 'node:timers/promises';

export const THROWS = 'throws';
export const ALL = { page: 0, perPage: false };

/** A time that a script chooses, which is long before any that a store makes. */
export const at = seconds => new Date(Date.UTC(2020, 0, 1) + seconds * 1000);

const UUID = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g;

/**
 * Ids and times that a store made become placeholders. A field of a record that is `null` counts as
 * absent, as it does in Mastra's types; scripts compare the JSON of payloads where that matters.
 */
function comparable(value, ids) {
  if (value instanceof Date) return value > at(1e6) ? 'Date(now)' : `Date(${(value - at(0)) / 1000})`;
  if (typeof value === 'string') {
    return value.replace(UUID, id => ids.get(id) ?? ids.set(id, `id-${ids.size}`).get(id));
  }
  if (Array.isArray(value)) return value.map(element => comparable(element, ids));
  if (value === null || typeof value !== 'object') return value;
  const keys = Object.keys(value).filter(key => value[key] !== null && value[key] !== undefined);
  return Object.fromEntries(keys.sort().map(key => [key, comparable(value[key], ids)]));
}

/**
 * Gives the script `see(step, answer, view)`, which notes `view` of the answer and returns the
 * answer, and `refuse(step, answer)` for a call that is meant to fail on at least one store.
 */
export async function transcribe(script, stores) {
  const [answers, ids] = [new Map(), new Map()];
  async function see(step, promise, view = answer => answer) {
    assert.ok(!answers.has(step), `"${step}" is used twice`);
    const answer = await promise;
    answers.set(step, comparable(view(answer), ids));
    // Stores may order what they stamp in one millisecond as they like.
    for (const now = Date.now(); Date.now() < now + 2; ) await turn();
    return answer;
  }
  const refuse = (step, promise, view = () => 'succeeds') =>
    see(
      step,
      promise.then(view, () => THROWS),
    );
  await script(stores, see, refuse);
  return answers;
}
