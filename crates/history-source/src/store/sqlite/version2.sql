-- What version 2 adds to version 1. A new store is made by running both files.

-- Milliseconds since 1970, and minutes ahead of UTC. The messages of version 1 have neither.
ALTER TABLE history_messages ADD COLUMN written_at INTEGER;
ALTER TABLE history_messages ADD COLUMN utc_offset INTEGER;
-- NULL stands for the conversation's format.
ALTER TABLE history_messages ADD COLUMN format TEXT;
ALTER TABLE history_messages ADD COLUMN metadata TEXT;
-- Random, and the same in a fork's copy.
ALTER TABLE history_messages ADD COLUMN uid INTEGER NOT NULL DEFAULT 0;

ALTER TABLE history_conversations ADD COLUMN owner TEXT;
ALTER TABLE history_conversations ADD COLUMN title TEXT;
ALTER TABLE history_conversations ADD COLUMN metadata TEXT;
-- Nanoseconds since 1970.
ALTER TABLE history_conversations ADD COLUMN created_at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE history_conversations ADD COLUMN updated_at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE history_conversations ADD COLUMN family INTEGER NOT NULL DEFAULT 0;
ALTER TABLE history_conversations ADD COLUMN forked_from TEXT;
ALTER TABLE history_conversations ADD COLUMN forked_at INTEGER NOT NULL DEFAULT 0;

-- Version 1 did not record forks, so each of its conversations begins a family.
UPDATE history_conversations SET family = serial, (created_at, updated_at) = (
    SELECT 1000000 * CAST(round(1000 * unixepoch(coalesce(min(stored_at), 'now'), 'subsec')) AS INTEGER),
           1000000 * CAST(round(1000 * unixepoch(coalesce(max(stored_at), 'now'), 'subsec')) AS INTEGER)
    FROM history_messages WHERE conversation = name
);

CREATE INDEX history_conversations_owner ON history_conversations (owner, updated_at, name)
WHERE owner IS NOT NULL;
CREATE INDEX history_conversations_family ON history_conversations (family);

CREATE TABLE history_vectors (
    conversation TEXT NOT NULL,
    position     INTEGER NOT NULL,
    model        TEXT NOT NULL,
    bytes        BLOB NOT NULL,
    PRIMARY KEY (conversation, position)
) STRICT;
