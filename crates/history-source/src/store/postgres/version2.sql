-- What version 2 adds to version 1. A new store is made by running both files.

UPDATE history_store SET history_version = 2;

-- Milliseconds since 1970, and minutes ahead of UTC. The messages of version 1 have neither.
ALTER TABLE history_messages ADD COLUMN written_at bigint, ADD COLUMN utc_offset smallint;
-- NULL stands for the conversation's format.
ALTER TABLE history_messages ADD COLUMN format text;

CREATE TABLE history_vectors (
    conversation text COLLATE "C" NOT NULL,
    position     bigint NOT NULL,
    model        text NOT NULL,
    bytes        bytea NOT NULL,
    PRIMARY KEY (conversation, position)
);
