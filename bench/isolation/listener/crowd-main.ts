// Runs one crowd in a process of its own, where it cannot delay the reads that are being timed.
import { type Crowd, crowd } from "./crowd.ts";

console.log(await crowd(JSON.parse(process.argv[2] ?? "") as Crowd));
process.exit();
