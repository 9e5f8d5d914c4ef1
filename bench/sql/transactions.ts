// Reads in transactions, and the statements around them.

import { atLeast, atMost, type Claim, reported } from "../claim.ts";
import { figure } from "../measure.ts";
import { type Compare, MYSQL } from "./sides.ts";
import { ROWS, script } from "./sysbench.ts";

const WRITE_PERCENT = 5;

interface Work {
  readonly title: string;
  readonly options: readonly string[];
  /** Set if it runs with `sql.readOnlyTransactions`. */
  readonly isLoose?: true;
  /** With no writes: the least rate as a multiple of MySQL's, and the most of MySQL's CPU as a percentage. */
  readonly target: { readonly rate?: number; readonly cpu: number };
}

const own = (work: string): string[] => [script("transactions"), `--work=${work}`];
const WORKS: readonly Work[] = [
  { title: "findById", options: own("find-by-id"), target: { rate: 0.85, cpu: 40 } },
  { title: "findById, loosely", options: own("find-by-id"), isLoose: true, target: { rate: 1.25, cpu: 2 } },
  { title: "A page of five reads", options: own("page"), target: { rate: 1.6, cpu: 20 } },
  {
    title: "oltp_read_only in transactions",
    options: [script("read-only"), `--table-size=${ROWS}`],
    target: { rate: 1.5, cpu: 25 },
  },
  { title: "Prepare, execute and close", options: own("prepare"), target: { cpu: 2 } },
];

export async function transactions(exact: Compare, loose: Compare, peers: readonly string[]): Promise<Claim[]> {
  const claims: Claim[] = [];
  for (const { title, options, isLoose, target } of WORKS) {
    for (const percent of [0, WRITE_PERCENT]) {
      const name = percent > 0 ? `${title}, with ${percent}% writes` : title;
      const compared = await (isLoose ? loose : exact)(name, [...options, `--write-percent=${percent}`], peers);
      const [rate, cpu] = [compared.rateOver(MYSQL), 100 * compared.mysqlCpuOver(MYSQL)];
      const [ofRate, ofCpu] = [`${name}, as a multiple of MySQL`, `${name}, MySQL's CPU`];
      claims.push(
        percent === 0 && target.rate ? atLeast(ofRate, rate, target.rate) : reported(ofRate, figure(rate)),
        percent === 0 ? atMost(ofCpu, cpu, target.cpu, "%") : reported(ofCpu, `${figure(cpu)}%`),
      );
    }
  }
  return claims;
}
