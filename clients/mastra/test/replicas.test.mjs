// An app with semantic recall, a schedule and a background task, as two processes, on spanhouse alone.
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { test } from 'node:test';
import { eventually, Server } from './support/server.mjs';

test('each firing and each task runs once, also across a crash of the server', async t => {
  const [server, heard] = [await Server.start(), []];
  t.after(() => server.stop());
  const said = name => heard.flatMap(message => message[name] ?? []);
  const rows = async query => (await server.sql(query)).flat();

  for (const round of [1, 2]) {
    const replicas = [1, 2].map(() => fork(new URL('app/replica.mjs', import.meta.url), [server.url]));
    for (const replica of replicas) {
      t.after(() => replica.kill());
      replica.on('message', message => heard.push(message));
    }
    await eventually('both replicas', () => said('ready').length === 2 * round);
    replicas[round - 1].send(`thread-${round}`);
    const enough = said('fired').length + 3;
    await eventually('firings', () => said('fired').length >= enough);
    const completed = "SELECT thread_id FROM background_tasks WHERE status = 'completed'";
    await eventually('the task', async () => (await rows(completed)).length === round);
    await eventually(
      'the vectors',
      async () => (await rows('SELECT DISTINCT thread_id FROM vectors')).length === round,
    );
    await Promise.all(replicas.map(replica => replica.kill() && once(replica, 'exit')));
    if (round === 1) await server.crashAndRestart();
  }

  // The second replica remembers, in another thread, what the first was asked before the crash.
  assert.deepEqual(said('recalled'), [false, true]);
  assert.deepEqual(said('asked'), ['Oslo', 'Oslo']);
  assert.deepEqual(said('fired'), [...new Set(said('fired'))]);
  assert.deepEqual(await rows('SELECT status FROM schedules'), ['active']);
  const twice = 'SELECT scheduled_fire_at FROM schedule_triggers GROUP BY ALL HAVING count() > 1';
  assert.deepEqual(await rows(twice), []);
  assert.ok((await rows('SELECT run_id FROM schedule_triggers')).includes(said('fired')[0]));
});
