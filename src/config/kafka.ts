import type { KafkaConfig } from "./config.ts";
import type { Findings } from "./findings.ts";
import type { Settings } from "./read-settings.ts";
import { readTls } from "./tls.ts";

/** Undefined when the file does not use Kafka. */
export function readKafka({ values, given }: Settings, folder: string, findings: Findings): KafkaConfig | undefined {
  const { brokers, tls, sasl, publish, consume } = values.kafka;
  const has = (name: string): boolean => given.has(`kafka.${name}`);
  const need = (name: string, by: string): void => {
    if (has(by) && !has(name))
      findings.add("config-missing-key", ["kafka", ...name.split(".")], `kafka.${by} needs kafka.${name}.`, "Add it.");
  };
  const conflict = (path: string, message: string, fix: string): void =>
    findings.add("config-conflict", path.split("."), message, fix);
  const [publishes, consumes] = [
    has("publish.relay") || has("publish.canal"),
    has("consume.format") || has("consume.topics"),
  ];
  need("sasl.username", "sasl");
  need("sasl.password", "sasl");
  need("publish.canal", "publish.tables");
  need("consume.format", "consume.topics");
  need("consume.topics", "consume.format");
  if (!publishes && !consumes) {
    if (has("brokers"))
      findings.add("config-missing-key", ["kafka"], "Nothing is published or consumed.", 'Add "publish" or "consume".');
    return undefined;
  }
  need("brokers", publishes ? "publish" : "consume");
  if (publishes && consumes)
    conflict("kafka.publish", "Only a process that reads the binlog can publish.", 'Remove "publish" or "consume".');
  if (publish.relay && publish.relay === publish.canal)
    conflict("kafka.publish.canal", "The two formats cannot share a topic.", "Use another.");
  if (consume.format === "relay" && Number(consume.topics?.length) > 1)
    conflict("kafka.consume.topics", "A relay is one topic.", "Name only that.");
  if (consume.format && consume.format !== "relay" && given.has("mysql.replicas")) {
    conflict(
      "mysql.replicas",
      "Another program's messages do not tell what a replica must have before it fills.",
      "Remove the replicas, or read the binlog.",
    );
  }
  const tables = (publish.tables ?? [{ database: undefined, name: "*" }]).map(({ database, name }) => ({
    database: database ?? values.mysql.url?.database,
    name,
  }));
  return {
    brokers,
    tls: readTls(tls, folder, ["kafka", "tls"], findings),
    sasl: has("sasl") ? sasl : undefined,
    publish: publishes ? { ...publish, tables } : undefined,
    consume: consumes ? consume : undefined,
  } as KafkaConfig;
}
