// The command CLIENT, and the subscription through which a REDIRECT gets its invalidations.

import { bulk, errorLine, nil, OK, type Protocol } from "./replies.ts";
import { type Invalidation, type Line, Tracker, type TrackerParts, type TrackingMode } from "./tracker.ts";

const CHANNEL = "__redis__:invalidate";
const NO_BCAST =
  "cachetail has no BCAST or PREFIX, since it knows a key's spelling only from a client's read. Leave both out, and it tracks the keys that this connection reads.";

/** What a connection has asked of tracking. */
export interface TrackingState {
  readonly line: Line;
  protocol: Protocol;
  tracking: Tracker | undefined;
  /** What CLIENT CACHING has said of the next command or transaction. */
  caching: boolean | undefined;
  isSubscribed: boolean;
}

export interface ClientCommandParts extends TrackerParts {
  /** Finds a connection of this process. */
  readonly lineOf: (id: number) => Line | undefined;
}

export function runClientCommand(client: TrackingState, words: readonly string[], parts: ClientCommandParts): string {
  const [subcommand = "", ...args] = words.map((word) => word.toUpperCase());
  const { line, tracking, protocol } = client;
  const redirect = tracking ? (tracking.target === line ? 0 : tracking.target.id) : -1;
  switch (subcommand) {
    case "SETNAME":
    case "SETINFO":
    case "NO-EVICT":
    case "NO-TOUCH":
      return OK;
    case "ID":
      return `:${line.id}\r\n`;
    case "TRACKING":
      return setTracking(client, args, parts);
    case "CACHING":
      if (tracking?.mode !== { YES: "optin", NO: "optout" }[args.join(" ")] || !tracking)
        return errorLine("CLIENT CACHING YES needs tracking with OPTIN, and CLIENT CACHING NO needs it with OPTOUT.");
      client.caching = tracking.mode === "optin";
      return OK;
    case "GETREDIR":
      return `:${redirect}\r\n`;
    case "TRACKINGINFO": {
      const flags = tracking ? ["on", ...(tracking.mode === "all" ? [] : [tracking.mode])] : ["off"];
      const [map, set] = protocol === 3 ? ["%3", "~"] : ["*6", "*"];
      const ofFlags = `${set}${flags.length}\r\n${flags.map(bulk).join("")}`;
      return `${map}\r\n${bulk("flags")}${ofFlags}${bulk("redirect")}:${redirect}\r\n${bulk("prefixes")}*0\r\n`;
    }
    default:
      return errorLine(
        "unknown subcommand. cachetail takes CLIENT ID, TRACKING, CACHING, GETREDIR, TRACKINGINFO, SETNAME, SETINFO, NO-EVICT and NO-TOUCH.",
      );
  }
}

/** NOLOOP changes nothing, since a client's SET stores nothing and its copy is therefore never the right one. */
function setTracking(client: TrackingState, [state, ...options]: readonly string[], parts: ClientCommandParts): string {
  if (options.includes("BCAST") || options.includes("PREFIX")) return errorLine(NO_BCAST);
  const at = options.indexOf("REDIRECT");
  const flags = at < 0 ? options : options.toSpliced(at, 2);
  const isWellFormed = flags.every((flag) => /^(OPTIN|OPTOUT|NOLOOP)$/.test(flag));
  if ((state !== "ON" && state !== "OFF") || !isWellFormed || (flags.includes("OPTIN") && flags.includes("OPTOUT")))
    return errorLine(
      "syntax error. Send CLIENT TRACKING ON or OFF, and then any of REDIRECT id, OPTIN or OPTOUT, and NOLOOP.",
    );
  if (state === "OFF") {
    client.tracking?.close();
    client.tracking = undefined;
    return OK;
  }
  const target = at < 0 ? client.line : parts.lineOf(Number(options[at + 1]));
  if (!target)
    return errorLine("The client ID you want redirect to does not exist in this process. With workers, use RESP3.");
  if (at < 0 && client.protocol === 2) return errorLine("RESP2 has no pushes. Send HELLO 3 first, or use REDIRECT.");
  const mode: TrackingMode = flags.includes("OPTIN") ? "optin" : flags.includes("OPTOUT") ? "optout" : "all";
  if (client.tracking && (client.tracking.mode !== mode || client.tracking.target !== target))
    return errorLine("Turn tracking off before you change its mode or its REDIRECT.");
  client.tracking ??= new Tracker(mode, client.line, target, parts);
  return OK;
}

/** The tracker that the next command's reads go through, if any. */
export function trackerForNext({ tracking, caching }: TrackingState): Tracker | undefined {
  return tracking && (caching ?? tracking.mode !== "optin") ? tracking : undefined;
}

export function subscribe(
  client: TrackingState,
  name: "SUBSCRIBE" | "UNSUBSCRIBE",
  channels: readonly string[],
): string {
  const isOwn = channels.every((channel) => channel === CHANNEL) && (name === "UNSUBSCRIBE" || channels.length > 0);
  if (!isOwn) return errorLine(`cachetail's only channel is ${CHANNEL}. Subscribe to others on Redis itself.`);
  client.isSubscribed = name === "SUBSCRIBE";
  const head = client.protocol === 3 ? ">3" : "*3";
  return `${head}\r\n${bulk(name.toLowerCase())}${bulk(CHANNEL)}:${Number(client.isSubscribed)}\r\n`;
}

/** Undefined for a connection that has no way to take it. */
export function pushOf({ protocol, isSubscribed }: TrackingState, invalidation: Invalidation): string | undefined {
  const keys = invalidation ? `*${invalidation.length}\r\n${invalidation.map(bulk).join("")}` : nil(protocol);
  if (protocol === 3) return `>2\r\n${bulk("invalidate")}${keys}`;
  return isSubscribed ? `*3\r\n${bulk("message")}${bulk(CHANNEL)}${keys}` : undefined;
}
