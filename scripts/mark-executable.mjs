// tsc writes plain files, and npm sets the executable bit only when it installs a package, not in a checkout.
import { chmodSync } from "node:fs";

chmodSync(new URL("../dist/cli/main.js", import.meta.url), 0o755);
