export const migrations = [
  `CREATE TABLE webhooks (id TEXT PRIMARY KEY, owner_id TEXT NOT NULL, url TEXT NOT NULL, secret TEXT NOT NULL);
   CREATE INDEX webhooks_by_owner ON webhooks (owner_id)`,
  `ALTER TABLE webhooks ADD COLUMN removed INTEGER NOT NULL DEFAULT 0;
   ALTER TABLE webhooks ADD COLUMN details TEXT NOT NULL DEFAULT '{}';
   DROP INDEX webhooks_by_owner;
   CREATE INDEX webhooks_by_owner ON webhooks (owner_id, removed);
   CREATE TABLE posts (
     id TEXT PRIMARY KEY, webhook_id TEXT NOT NULL, delivery_id TEXT NOT NULL, type TEXT NOT NULL,
     expires INTEGER NOT NULL, due INTEGER NOT NULL, in_flight INTEGER NOT NULL, payload TEXT NOT NULL
   );
   CREATE INDEX posts_by_due ON posts (webhook_id, in_flight, due);
   CREATE INDEX posts_by_expiry ON posts (webhook_id, in_flight, expires);
   CREATE INDEX posts_by_delivery ON posts (delivery_id)`,
];
