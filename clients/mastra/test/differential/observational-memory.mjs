import { at } from './transcript.mjs';

const group = id => `<observation-group id="${id}" range="1:2">seen</observation-group>`;
const chunk = (n, messageTokens) => ({
  cycleId: `cycle-${n}`,
  observations: group(`g${n}`),
  tokenCount: n,
  messageIds: [`m${n}`],
  messageTokens,
  lastObservedAt: at(n * 10),
  currentTask: `task ${n}`,
});

/** Leaves out the fields that steps of their own compare. */
function shared(record) {
  if (Array.isArray(record)) return record.map(shared);
  if (!record) return record;
  const { metadata, bufferedObservationChunks, ...rest } = record;
  const withTimesAsText = ({ createdAt, lastObservedAt, ...chunk }) => ({
    ...chunk,
    at: new Date(lastObservedAt),
  });
  return { ...rest, chunks: bufferedObservationChunks?.map(withTimesAsText) };
}

export async function observationalMemory({ memory }, see, refuse) {
  const current = (step, view = shared) => see(step, memory.getObservationalMemory('t', 'r'), view);
  const start = (threadId, scope) =>
    memory.initializeObservationalMemory({
      threadId,
      resourceId: 'r',
      scope,
      config: { a: { b: 1 } },
      observedTimezone: 'UTC',
    });

  await see('flags', [memory.supportsObservationalMemory, memory.supportsObservationalMemoryHistorySearch]);
  await current('get none');
  const { id } = await see('start', start('t', 'thread'), shared);
  await see('start again', start('t', 'thread'), shared);
  await see('start for the resource', start(null, 'resource'), shared);
  await current('metadata at the start', record => record.metadata);

  await memory.setObservingFlag(id, true);
  await memory.setReflectingFlag(id, true);
  await memory.setBufferingObservationFlag(id, true, 70);
  await memory.setBufferingReflectionFlag(id, true);
  await memory.setPendingMessageTokens(id, 9000);
  await memory.updateObservationalMemoryConfig({ id, config: { a: { c: 2 } } });
  await current('after setting flags');

  const observed = {
    id,
    observations: 'one\ntwo',
    tokenCount: 5,
    lastObservedAt: at(5),
    observedMessageIds: ['m0'],
  };
  await see('observe', memory.updateActiveObservations(observed));
  await see(
    'observe a stale text',
    memory.commitActiveObservations({ ...observed, expectedActiveObservations: '' }),
  );
  await see(
    'observe an earlier time',
    memory.commitActiveObservations({
      ...observed,
      lastObservedAt: at(1),
      expectedActiveObservations: 'one\ntwo',
    }),
  );
  await current('after observing');

  await see(
    'buffer',
    memory.updateBufferedObservations({ id, chunk: chunk(1, 3000), lastBufferedAtTime: at(11) }),
  );
  for (const n of [2, 3, 4])
    await see(`buffer ${n}`, memory.appendBufferedObservations({ id, chunk: chunk(n, 3000) }));
  await see('buffer a cycle again', memory.appendBufferedObservations({ id, chunk: chunk(2, 1) }));
  await see('buffer what was observed', memory.appendBufferedObservations({ id, chunk: chunk(0, 1) }));
  await current('after buffering');
  await current('times of a chunk', record => record.bufferedObservationChunks[0].lastObservedAt);
  const swap = { id, activationRatio: 0.5, messageTokensThreshold: 12_000, currentPendingTokens: 12_000 };
  await see('activate', memory.swapBufferedToActive(swap));
  const snapshot = await current('after activating');

  await memory.swapBufferedToActive({ ...swap, currentPendingTokens: 7000, lastObservedAt: at(31) });
  const reflection = { currentRecord: snapshot, reflection: 'short', tokenCount: 1 };
  await see(
    'reflect on rewritten text',
    memory.createReflectionGeneration({
      ...reflection,
      currentRecord: { ...snapshot, activeObservations: 'other' },
    }),
    shared,
  );
  const second = await see(
    'reflect',
    memory.createReflectionGeneration({ ...reflection, newRecordId: 'second' }),
    shared,
  );
  await see('reflect again', memory.createReflectionGeneration(reflection), shared);
  await see('observe the superseded', memory.commitActiveObservations(observed));
  await refuse('update the superseded', memory.updateActiveObservations(observed));
  await see('activate the superseded', memory.swapBufferedToActive(swap));
  await see('buffer on the superseded', memory.appendBufferedObservations({ id, chunk: chunk(5, 1) }));
  await memory.setPendingMessageTokens(id, 3);
  await memory.setBufferingObservationFlag(id, false);
  await current('after writes to the superseded');

  await refuse(
    'swap no reflection',
    memory.swapBufferedReflectionToActive({ currentRecord: second, tokenCount: 1 }),
  );
  for (const reflection of ['part one', 'part two']) {
    await memory.updateBufferedReflection({
      id: 'second',
      reflection,
      tokenCount: 2,
      inputTokenCount: 9,
      reflectedObservationLineCount: 1,
    });
  }
  await current('after buffering a reflection');
  const third = await see(
    'swap the reflection',
    memory.swapBufferedReflectionToActive({ currentRecord: second, tokenCount: 4 }),
    shared,
  );

  await see('history', memory.getObservationalMemoryHistory('t', 'r'), shared);
  for (const [limit, options] of [
    [1, { offset: 1 }],
    [2, { sortDirection: 'ASC' }],
    [9, { beforeGeneration: 2, afterGeneration: 0 }],
    [9, { afterGeneration: -1 }],
    [9, { recordId: 'second' }],
    [9, { groupId: 'g1' }],
    [9, { groupId: 'g5' }],
    [9, { groupId: 'g' }],
    [9, { from: at(0), to: at(1) }],
  ]) {
    const history = memory.getObservationalMemoryHistory('t', 'r', limit, options);
    await see(`history ${JSON.stringify(options)}`, history, records =>
      records.map(record => record.generationCount),
    );
  }
  await see('history of the resource', memory.getObservationalMemoryHistory(null, 'r'), shared);

  const next = { ...observed, id: third.id };
  await memory.updateActiveObservations(next);
  await memory.updateActiveObservations({ ...next, observedMessageIds: undefined });
  await current('message ids that were left out', record => record.observedMessageIds);

  for (const generationCount of [1, 2, 0]) {
    await memory.insertObservationalMemoryRecord({
      ...third,
      id: `copy-${generationCount}`,
      threadId: 'copy',
      generationCount,
      createdAt: at(1),
    });
  }
  await see('get a copy', memory.getObservationalMemory('copy', 'r'), shared);
  await refuse('insert a known id', memory.insertObservationalMemoryRecord(third));

  await see('clear', memory.clearObservationalMemory('t', 'r'));
  await current('get after clear');
  await see('history after clear', memory.getObservationalMemoryHistory('t', 'r'));
  await refuse('flag after clear', memory.setObservingFlag(id, true));
  await see('reflect after clear', memory.createReflectionGeneration(reflection), shared);
  await see('the resource after clear', memory.getObservationalMemory(null, 'r'), shared);
  await see('start after clear', start('t', 'thread'), shared);
  await memory.clearObservationalMemory(null, 'r');
  await current('the thread after clearing the resource');
  await memory.dangerouslyClearAll();
  await current('get after clearing all');
}
