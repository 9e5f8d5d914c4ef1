import { expect, test } from "vitest";
import { expired } from "../../../src/store/envelope.ts";

test.for([
  ['{"at":1900000000000}', '{"at":0}'],
  ['{"at":1900,"b":1}', '{"at":0,"b":1}'],
  ['{"at":1.9e12}', '{"at":0}'],
  ['{"at":"1900000000000"}', '{"at":"0"}'],
  ['{"at":"2032-02-29T10:00:00"}', '{"at":"2000-02-29T10:00:00"}'],
  ['{"at":[2031,5,1,10,0]}', '{"at":[2000,5,1,10,0]}'],
  ['{"a":"at","b":{"at":5},"c":"\\"at\\":5","at":7}', '{"a":"at","b":{"at":5},"c":"\\"at\\":5","at":0}'],
  ['{"at":null}', undefined],
  ['{"b":{"at":5}}', undefined],
  ["not json", undefined],
] as const)("%s expires as %s", ([value, wanted]) => {
  expect(expired(Buffer.from(value), "at")?.toString()).toBe(wanted);
});
