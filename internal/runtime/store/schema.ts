/** The runtime's own tables, in every service's store. Add to the end; never edit one that is released. */
export const RUNTIME_MIGRATIONS = [
  `CREATE TABLE runtime_notes (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

   CREATE TABLE runtime_inbox (id TEXT PRIMARY KEY, time INTEGER NOT NULL) WITHOUT ROWID;
   CREATE INDEX runtime_inbox_by_time ON runtime_inbox (time);

   CREATE TABLE runtime_outbox (
     seq INTEGER PRIMARY KEY, id TEXT NOT NULL, type TEXT NOT NULL, key TEXT NOT NULL, time INTEGER NOT NULL,
     body TEXT NOT NULL);
   CREATE INDEX runtime_outbox_by_key ON runtime_outbox (key);

   CREATE TABLE runtime_receipts (
     stream TEXT NOT NULL, through INTEGER NOT NULL, stream_seq INTEGER NOT NULL, time INTEGER NOT NULL,
     PRIMARY KEY (stream, through)) WITHOUT ROWID;

   CREATE TABLE runtime_timers (
     key TEXT NOT NULL, name TEXT NOT NULL, due INTEGER NOT NULL, cause TEXT NOT NULL,
     PRIMARY KEY (key, name)) WITHOUT ROWID;
   CREATE INDEX runtime_timers_by_due ON runtime_timers (due);

   CREATE TABLE runtime_joins (
     key TEXT NOT NULL, name TEXT NOT NULL, parts TEXT NOT NULL, closed INTEGER, PRIMARY KEY (key, name)) WITHOUT ROWID;
   CREATE INDEX runtime_joins_by_closed ON runtime_joins (closed) WHERE closed IS NOT NULL;

   CREATE TABLE runtime_failures (
     id TEXT PRIMARY KEY, key TEXT NOT NULL, subject TEXT NOT NULL, attempts INTEGER NOT NULL, crashes INTEGER NOT NULL,
     reason TEXT NOT NULL, since INTEGER NOT NULL, retry_at INTEGER NOT NULL) WITHOUT ROWID;
   CREATE INDEX runtime_failures_by_key ON runtime_failures (key);

   CREATE TABLE runtime_dead_letters (
     id TEXT PRIMARY KEY, event_id TEXT NOT NULL, event_time INTEGER NOT NULL, key TEXT NOT NULL,
     trigger TEXT NOT NULL, subject TEXT NOT NULL, cause TEXT NOT NULL, reason TEXT NOT NULL,
     attempts INTEGER NOT NULL, time INTEGER NOT NULL, replaying INTEGER NOT NULL, payload BLOB NOT NULL);
   CREATE INDEX runtime_dead_letters_by_key ON runtime_dead_letters (key);
   CREATE INDEX runtime_dead_letters_by_cause ON runtime_dead_letters (replaying, cause, id);`,

  `ALTER TABLE runtime_receipts ADD COLUMN first_seq INTEGER NOT NULL DEFAULT 0;
   UPDATE runtime_receipts SET first_seq = stream_seq;

   ALTER TABLE runtime_joins ADD COLUMN origin TEXT NOT NULL DEFAULT '{}';
   ALTER TABLE runtime_dead_letters ADD COLUMN origin TEXT NOT NULL DEFAULT '{}';

   UPDATE runtime_inbox SET time = 9007199254740991 WHERE instr(id, ' ') > 0;
   DELETE FROM runtime_notes WHERE name LIKE 'caught up %';`,

  `CREATE TABLE runtime_answers (
     caller TEXT NOT NULL, command TEXT NOT NULL, key TEXT NOT NULL, fingerprints TEXT NOT NULL, json TEXT NOT NULL,
     time INTEGER NOT NULL, UNIQUE (caller, command, key));
   CREATE INDEX runtime_answers_by_time ON runtime_answers (time);`,

  `CREATE TABLE runtime_held (
     seq INTEGER PRIMARY KEY, id TEXT NOT NULL, queue TEXT NOT NULL, key TEXT NOT NULL,
     subject TEXT NOT NULL, time INTEGER NOT NULL, message TEXT NOT NULL, payload BLOB NOT NULL);
   CREATE INDEX runtime_held_by_id ON runtime_held (id);
   CREATE INDEX runtime_held_by_queue ON runtime_held (queue);
   CREATE INDEX runtime_held_by_key ON runtime_held (key);

   CREATE TABLE runtime_gate_answers (
     id TEXT NOT NULL, gate TEXT NOT NULL, time INTEGER NOT NULL, veto TEXT, PRIMARY KEY (id, gate)) WITHOUT ROWID;
   CREATE INDEX runtime_gate_answers_by_time ON runtime_gate_answers (time);

   CREATE TABLE runtime_gate_requests (
     seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, key TEXT NOT NULL, type TEXT NOT NULL, time INTEGER NOT NULL,
     answered INTEGER);
   CREATE INDEX runtime_gate_requests_unanswered ON runtime_gate_requests (key) WHERE answered IS NULL;
   CREATE INDEX runtime_gate_requests_answered ON runtime_gate_requests (answered) WHERE answered IS NOT NULL;`,

  `CREATE TABLE runtime_deviations (id TEXT PRIMARY KEY, time INTEGER NOT NULL, deviation TEXT NOT NULL);
   CREATE INDEX runtime_deviations_by_time ON runtime_deviations (time);`,

  `CREATE TABLE runtime_erased (key TEXT PRIMARY KEY) WITHOUT ROWID;

   ALTER TABLE runtime_answers ADD COLUMN about TEXT;
   CREATE INDEX runtime_answers_by_about ON runtime_answers (about) WHERE about IS NOT NULL;
   ALTER TABLE runtime_deviations ADD COLUMN key TEXT;
   CREATE INDEX runtime_deviations_by_key ON runtime_deviations (key) WHERE key IS NOT NULL;
   ALTER TABLE runtime_gate_answers ADD COLUMN key TEXT;
   CREATE INDEX runtime_gate_answers_by_key ON runtime_gate_answers (key) WHERE key IS NOT NULL;`,

  `ALTER TABLE runtime_dead_letters ADD COLUMN as_of TEXT NOT NULL DEFAULT '';
   ALTER TABLE runtime_dead_letters ADD COLUMN failed_edit TEXT;
   DROP INDEX runtime_dead_letters_by_cause;
   CREATE INDEX runtime_dead_letters_by_cause ON runtime_dead_letters (replaying, cause, id, as_of);
   CREATE INDEX runtime_dead_letters_replaying ON runtime_dead_letters (id) WHERE replaying = 1;
   CREATE INDEX runtime_dead_letters_to_regroup ON runtime_dead_letters (id) WHERE as_of = '';

   CREATE TABLE runtime_settled_letters (
     seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, state TEXT NOT NULL, key TEXT NOT NULL, time INTEGER NOT NULL);`,

  `CREATE TABLE runtime_outbox_chunks (seq INTEGER PRIMARY KEY, types TEXT NOT NULL, rows BLOB NOT NULL);
   CREATE TABLE runtime_outbox_keys (key TEXT NOT NULL, chunk INTEGER NOT NULL, PRIMARY KEY (key, chunk)) WITHOUT ROWID;
   INSERT INTO runtime_notes SELECT 'outboxSeq', seq FROM runtime_outbox ORDER BY seq DESC LIMIT 1;
   INSERT OR IGNORE INTO runtime_notes SELECT 'idTime', time FROM runtime_outbox ORDER BY seq DESC LIMIT 1;
   DELETE FROM runtime_outbox WHERE key = '' AND type = '';
   DROP INDEX runtime_outbox_by_key;

   CREATE TABLE runtime_inbox_new (id BLOB PRIMARY KEY, time INTEGER NOT NULL) WITHOUT ROWID;
   INSERT INTO runtime_inbox_new
     SELECT iif(id LIKE '________-____-7___-____-____________' AND id = lower(id) AND octet_length(id) = 36
                AND length(unhex(id, '-')) = 16, unhex(id, '-'), id), time
     FROM runtime_inbox;
   DROP TABLE runtime_inbox;
   CREATE TABLE runtime_inbox (id BLOB PRIMARY KEY, time INTEGER NOT NULL) WITHOUT ROWID;
   INSERT INTO runtime_inbox SELECT * FROM runtime_inbox_new;
   DROP TABLE runtime_inbox_new;
   CREATE INDEX runtime_inbox_by_time ON runtime_inbox (time) WHERE id < x'';`,
];
