import { type CdcFormat, type Config, cdcFormatOf } from "../../config/config.ts";
import { addressText } from "../../drivers/address.ts";
import type { Plan } from "../../plan/plan.ts";
import { failure, messageOf, type Problem, warning } from "../../runtime/problem.ts";
import { displayName } from "../../schema/table.ts";

const BLIND_SPOTS: Readonly<Record<CdcFormat, string>> = {
  canal: "A table that Canal's filter leaves out goes stale. Its connectionCharset must be UTF-8, GBK or ISO-8859-1.",
  debezium:
    "Debezium needs skipped.operations=none, or a TRUNCATE is missed; enable.time.adjuster=false, or the year 0001 comes as 2001; and replace.null.with.default=false.",
  maxwell: "Maxwell reports no TRUNCATE, and other DDL only with output_ddl. Purge the caches after one.",
};

export async function checkKafka(config: Config, plan: Plan | undefined): Promise<Problem[]> {
  const { kafka } = config;
  if (!kafka) return [];
  const { Topics } = await import("../../drivers/kafka/topics.ts");
  const problems: Problem[] = [];
  for (const topic of kafka.consume?.topics ?? [kafka.publish?.relay ?? [], kafka.publish?.canal ?? []].flat()) {
    const topics = new Topics(kafka, [topic]);
    const error: unknown = await topics.ends().then(
      () => undefined,
      (thrown: unknown) => thrown,
    );
    topics.close();
    if (error === undefined) continue;
    if (!(error as { type?: string }).type?.includes("TOPIC")) {
      const where = kafka.brokers.map(addressText).join();
      return [
        failure(
          "kafka-connect",
          where,
          `Cannot use Kafka: ${messageOf(error)}`,
          "Check kafka.brokers, kafka.tls and kafka.sasl.",
        ),
      ];
    }
    problems.push(
      failure(
        "kafka-topic",
        topic,
        "The topic does not exist, or this user may not use it.",
        "Create it, or correct the name.",
      ),
    );
  }
  const format = cdcFormatOf(config);
  if (!format) return problems;
  const message =
    "Nothing tells how far that program is behind MySQL. So maxStaleness counts from Kafka, strong reads go to MySQL, and a late fill is caught only by the second delete.";
  problems.push(
    warning(
      "cdc-promises",
      "kafka.consume",
      `${message} ${BLIND_SPOTS[format]}`,
      "For all promises, read the binlog or a relay.",
    ),
  );
  const tables = new Set(plan?.definitions.flatMap(({ rules }) => rules.map(({ table }) => displayName(table))));
  for (const table of format === "debezium" ? tables : []) {
    if (kafka.consume?.topics.some((topic) => topic.endsWith(`.${table}`))) continue;
    problems.push(
      warning(
        "cdc-topic",
        table,
        "No topic is named after this table. If none carries its changes, its caches go stale.",
        "Add it to kafka.consume.topics.",
      ),
    );
  }
  return problems;
}
