-- What version 2 adds to version 1. A new store is made by running both files.

-- Milliseconds since 1970, and minutes ahead of UTC. The messages of version 1 have neither.
ALTER TABLE history_messages ADD COLUMN written_at INTEGER;
ALTER TABLE history_messages ADD COLUMN utc_offset INTEGER;
-- NULL stands for the conversation's format.
ALTER TABLE history_messages ADD COLUMN format TEXT;

CREATE TABLE history_vectors (
    conversation TEXT NOT NULL,
    position     INTEGER NOT NULL,
    model        TEXT NOT NULL,
    bytes        BLOB NOT NULL,
    PRIMARY KEY (conversation, position)
) STRICT;
