import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buildOnce } from "./cache-folder.ts";
import { runChild } from "./child.ts";
import { findProgram, type Program } from "./programs.ts";

const advice = "  Debian  sudo apt install default-jdk-headless maven\n  macOS   brew install maven";
export const JAVA: Program = { title: "Java 17 or later", command: "java", version: /^\w+ (1[7-9]|[2-9]\d)/, advice };
const MAVEN: Program = { title: "Maven", command: "mvn", version: /Maven/, advice };

export const REDISSON = ["org.redisson:redisson:4.7.0"];
export const JAVA_CLIENTS = ["redis.clients:jedis:8.0.2", "io.lettuce:lettuce-core:7.9.0.RELEASE"];
export const SPRING_DATA_JPA = [
  "com.mysql:mysql-connector-j:8.4.0",
  "org.springframework.boot:spring-boot-starter-data-jpa:3.5.7",
];
export const SPRING_CACHE = [
  "com.github.ben-manes.caffeine:caffeine:3.2.0",
  "com.mysql:mysql-connector-j:8.4.0",
  ...["cache", "data-redis", "jdbc", "json"].map(
    (name) => `org.springframework.boot:spring-boot-starter-${name}:3.5.16`,
  ),
];
export const KAFKA = ["org.apache.kafka:kafka_2.13:4.4.0"];
export const DEBEZIUM = ["embedded", "connector-mysql"].map((name) => `io.debezium:debezium-${name}:3.7.1.Final`);
export const CANAL = ["canal.parse", "connector.core"].map((name) => `com.alibaba.otter:${name}:1.1.7`);
export const MAXWELL = ["com.zendesk:maxwell:1.22.6"];

/** The class path of Maven artifacts, each as group:name:version, which are fetched on first use. */
export async function classPath(artifacts: readonly string[]): Promise<string> {
  const name = artifacts.map((artifact) => artifact.split(":").slice(1).join("-")).join("+");
  const folder = await buildOnce(`maven-${name}`, async (path) => {
    const dependencies = artifacts.map((artifact) => {
      const [group, id, version] = artifact.split(":");
      return `<dependency><groupId>${group}</groupId><artifactId>${id}</artifactId><version>${version}</version></dependency>`;
    });
    mkdirSync(path);
    writeFileSync(
      join(path, "pom.xml"),
      `<project><modelVersion>4.0.0</modelVersion><groupId>test</groupId><artifactId>jars</artifactId><version>1</version>
      <dependencies>${dependencies.join("")}</dependencies></project>`,
    );
    const goal = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies";
    await runChild(await findProgram(MAVEN), ["-B", "-q", "-f", join(path, "pom.xml"), goal, "-DoutputDirectory=jars"]);
  });
  return join(folder, "jars/*");
}
