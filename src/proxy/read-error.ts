const STATUSES = {
  "bad-parameter": 400,
  unauthorized: 401,
  "no-such-cache": 404,
  "no-such-route": 404,
  "no-such-row": 404,
  "method-not-allowed": 405,
  "result-too-large": 500,
  "query-failed": 500,
  internal: 500,
  "origin-failed": 502,
  overloaded: 503,
  "mysql-unavailable": 503,
  "not-ready": 503,
  "query-timeout": 504,
} as const;

export type ReadErrorCode = keyof typeof STATUSES;

/** A refusal that a caller may see. Its message never holds SQL or credentials; its `cause` is for the log alone. */
export class ReadError extends Error {
  readonly code: ReadErrorCode;

  constructor(code: ReadErrorCode, message: string, cause?: unknown) {
    super(message, { cause });
    this.code = code;
  }

  get status(): number {
    return STATUSES[this.code];
  }
}
