import {
  HarnessStorage,
  type PruneOptions,
  type PruneResult,
  type RetentionTablesDescriptor,
} from '@mastra/core/storage';
import type { SpanhouseOptions } from '../connection.js';
import { type Collection, Documents, type Policies } from '../documents.js';
import { type Argument, reader, type Wire } from '../wire.js';

type Session = Argument<HarnessStorage['saveSession']>;

const readFields = reader<Session>({
  dates: ['lastActivityAt', 'closingAt', 'closeDeadlineAt', 'closedAt', 'deletedAt'],
});

function readSession(data: Wire): Session {
  (data.pending as Wire[] | undefined)?.forEach(reader({}));
  return readFields(data);
}

/** The sessions of a harness. */
export class SpanhouseHarness extends HarnessStorage {
  static override readonly retentionTables: RetentionTablesDescriptor = {
    sessions: { table: 'harnessSessions', column: 'createdAt', indexed: false },
  };

  readonly #documents: Documents;
  readonly #sessions: Collection<Session>;

  constructor(options: SpanhouseOptions) {
    super();
    this.#documents = new Documents(options, 'harness');
    this.#sessions = this.#documents.collection('harnessSessions', readSession);
  }

  async close(): Promise<void> {
    this.#documents.close();
  }

  override dangerouslyClearAll(): Promise<void> {
    return this.#documents.clear();
  }

  override prune(policies: Policies, options?: PruneOptions): Promise<PruneResult[]> {
    return this.#documents.prune(SpanhouseHarness.retentionTables, policies, options);
  }

  override loadSession(sessionId: string): Promise<Session | null> {
    return this.#sessions.get(sessionId);
  }

  override saveSession(session: Session): Promise<void> {
    return this.#sessions.save(session.id, session);
  }

  override listSessions(): Promise<Session[]> {
    return this.#sessions.list({ orderBy: 'lastActivityAt', direction: 'DESC' });
  }
}
