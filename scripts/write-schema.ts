import { writeFileSync } from "node:fs";
import { configSchema } from "./config-schema.ts";

writeFileSync(new URL("../config/schema.json", import.meta.url), JSON.stringify(configSchema(), null, 2));
