#!lua flags=no-writes
-- KEYS     key
-- Replies  its digest
-- include app/digest
return digestOf(KEYS[1])
