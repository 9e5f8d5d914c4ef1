// What `cachetail/client` and a proxy say to each other, once an HTTP connection has been upgraded. Answers come in any
// order, and an invalidation never overtakes the answer that it concerns.
//
// The client sends lines:
//   <id> <kind> <label>      a read of that kind, whose label is the JSON of the cache's name and then its parameters
//   <id> ping
// The proxy sends a line, and then as many bytes as that says:
//   <id> <outcome> <ms for which the value may be kept> <length>    the value as JSON, or nothing for "no such row"
//   <id> error 0 <length>                                           a problem as JSON
//   <id> trust <ms> 0        for so long after the ping was sent, each copy that has not been dropped is within its bound
//   0 drop 0 <length>        the label of a copy

export const STREAM_PATH = "/v1/stream";
/** The value of the header `Upgrade`. It has the version. */
export const STREAM_PROTOCOL = "cachetail/1";

/** A `kept` read is an ordinary one, whose answer the client would keep. */
export type ReadKind = "bounded" | "kept" | "strong";
