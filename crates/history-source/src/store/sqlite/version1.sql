CREATE TABLE history_conversations (
    serial     INTEGER NOT NULL DEFAULT (random() & 0x7FFFFFFFFFFFFFFF | 1),
    name       TEXT PRIMARY KEY,
    revision   INTEGER NOT NULL DEFAULT 0,
    checkpoint TEXT
) STRICT;

CREATE TABLE history_messages (
    serial       INTEGER PRIMARY KEY,
    conversation TEXT NOT NULL,
    position     INTEGER NOT NULL,
    id           TEXT NOT NULL,
    json         TEXT NOT NULL,
    words        TEXT NOT NULL,
    stored_at    TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ', 'now')),
    UNIQUE (conversation, position),
    UNIQUE (conversation, id)
) STRICT;

CREATE TABLE history_batches (
    conversation TEXT NOT NULL,
    key          TEXT NOT NULL,
    ids          TEXT NOT NULL,
    length       INTEGER NOT NULL,
    PRIMARY KEY (conversation, key)
) STRICT;

CREATE VIRTUAL TABLE history_search USING fts5 (
    words, content = '', detail = none, columnsize = 0, tokenize = "ascii tokenchars '_'"
);
