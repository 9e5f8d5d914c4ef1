import type { CacheConfig } from "../../config/config.ts";
import { listsOf } from "../../config/config.ts";
import { failure, hasErrors, type Problem, warning } from "../../runtime/problem.ts";
import { tableNamesIn } from "../../schema/statements/table-names.ts";
import type { Column } from "../../schema/table.ts";
import { type Catalog, comparesAlike, type TableName } from "../../schema/table.ts";
import { utcOffsetSeconds } from "../../schema/value-type.ts";
import { tokenizeAs } from "../../sql/tokens.ts";
import { wordsIn } from "../../sql/words.ts";
import type { Definition, Rule } from "../definition.ts";
import type { Param } from "../param.ts";
import { type Analysis, analyse, mayDifferFromBinlog } from "../query/analyse.ts";
import { searchObscure } from "../query/volatile/obscure-sql.ts";
import { advise } from "./advice.ts";
import { findBindings } from "./bindings.ts";
import { findCascades } from "./cascades.ts";
import { deriveGuards } from "./guard-rules.ts";
import { identify } from "./identity.ts";
import { findKeySource, type KeySourceSearch } from "./key-source.ts";
import { deriveMembers } from "./members.ts";
import { narrow } from "./narrowing.ts";
import { prepareQuery } from "./prepare.ts";
import { settleParams, toRule, UNTYPED } from "./rules.ts";
import { judgeVolatility } from "./volatility.ts";
import { missingTable, watchedName } from "./watch.ts";
import { findGaps } from "./watch-gaps.ts";

export interface Derived {
  /** A served cache with an error has none. An app-owned one keeps what is left of it, unless its keys cannot be told. */
  readonly definition: Definition | undefined;
  readonly names: readonly TableName[];
  readonly problems: readonly Problem[];
}

export async function derive(cache: CacheConfig, catalog: Catalog, earlier?: readonly Param[]): Promise<Derived> {
  const problems: Problem[] = [];
  const { query } = cache;
  const { select, fields = [] } = (query !== undefined && (await prepareQuery(query, cache, catalog, problems))) || {};
  const analysis =
    query !== undefined && select ? await analyse(query, cache.key.params, listsOf(cache), catalog) : undefined;
  const offset = utcOffsetSeconds(catalog.timeZone);
  const bindings = await findBindings(cache, analysis, catalog, problems);

  const plainParams = settleParams(
    cache,
    bindings,
    analysis?.types ?? new Map(),
    (hasErrors(problems) && earlier) || [],
  );
  const plain = bindings.map((binding) => toRule(cache, plainParams, binding));
  if (analysis && cache.watch.length > 0 && !hasErrors(problems)) {
    const gaps = findGaps(cache, plainParams, plain, analysis);
    plain.push(...gaps.rules);
    problems.push(...gaps.problems);
  }
  const refined = hasErrors(problems) ? undefined : analysis && refine(cache, plainParams, plain, analysis);
  const { params = plainParams, rules: direct = plain, guarding, narrowing } = refined ?? {};
  const cascades = await findCascades(direct, catalog, (child, parent) => sharesValues(cache, child, parent));
  problems.push(...cascades.unreadable.map((name) => missingTable(cache.where, name)));
  const search = analysis && findKeySource(plainParams, analysis);
  const keySource = search?.kind === "found" ? search.source : undefined;
  const wantsFilter = cache.owner === "cachetail" && cache.bloom;
  if (wantsFilter && search && search.kind !== "found") problems.push(unfitForFilter(cache, search));
  if (cache.style.dates === "epochMs" && offset === undefined) {
    const message = '"dates: epochMs" needs to know the offset in which dates are stored.';
    problems.push(failure("time-zone-needed", cache.where, message, 'Set mysql.timeZone, such as "+08:00".'));
  }
  const fitsSchema = !hasErrors(problems);
  const obscured = fitsSchema && query && analysis?.obscurity ? await searchObscure(query, catalog) : undefined;
  const volatile = [...(analysis?.volatile ?? []), ...(obscured?.volatile ?? [])];
  const volatility = fitsSchema ? judgeVolatility(cache, volatile) : undefined;
  if (volatility) problems.push(volatility);
  // An app-owned cache that is refused goes on without its query, so its keys are removed where they would be rebuilt.
  const isRefused = volatility?.severity === "error";
  const volatileWithoutTtl = volatility !== undefined && !(cache.owner === "cachetail" && cache.ttlIsGiven);
  if (!hasErrors(problems)) problems.push(...advise(cache, direct, search));
  const byMember =
    cache.owner === "app" && select && analysis && !hasErrors(problems)
      ? await deriveMembers(cache, select, direct, analysis, catalog)
      : undefined;
  const rules = [...(byMember?.rules ?? direct), ...cascades.rules];
  const names: TableName[] = [
    ...cache.watch.map(watchedName),
    ...(analysis?.relations ?? []),
    ...cascades.rules.map((rule) => rule.table),
    ...cascades.unreadable,
    // With no analysis, the query's tables are missing, and it is their return that must be noticed.
    ...(query !== undefined && !analysis
      ? tableNamesIn([...tokenizeAs(catalog.dialect, query)], catalog.database)
      : []),
  ];
  const filtered = wantsFilter && keySource !== undefined;
  const common = {
    ...(await identify(
      {
        cache,
        params,
        rules,
        direct,
        cascades: cascades.rules,
        guarding,
        analysis,
        fields,
        names,
        filtered,
        volatileWithoutTtl,
      },
      catalog,
    )),
    params,
    rules,
    names,
    select: isRefused ? undefined : select,
    fields,
    words: wordsOf(cache, rules, analysis, catalog),
    opaque: analysis?.obscurity !== undefined,
    ...(volatility && { volatile: true }),
    utcOffsetSeconds: offset,
    settings: catalog.settings,
    keySource,
    guarding,
    narrowing,
    members: byMember?.members,
  };
  // With no type for its parameter, a sweep of `user:{id}` would delete `user:1:cart` too.
  const canSweep = cache.owner === "app" && (earlier !== undefined || params.every(({ type }) => type !== UNTYPED));
  const definition = fitsSchema || canSweep ? ({ ...common, cache } as Definition) : undefined;
  // The views behind a stored function are no part of the id, but DDL on them must have the cache derived again.
  return { definition, names: [...names, ...(obscured?.views ?? [])], problems };
}

/** Makes use of the query's ranges, lists and ORs. That needs entries that cachetail names, and rules that it derived. */
function refine(
  cache: CacheConfig,
  params: readonly Param[],
  rules: readonly Rule[],
  analysis: Analysis,
): Partial<Pick<Definition, "params" | "rules" | "guarding" | "narrowing">> | undefined {
  if (cache.owner !== "cachetail" || cache.watch.length > 0) return undefined;
  // A Bloom filter gains its bits from the names of deleted entries, which guards do not give.
  return (cache.bloom ? undefined : deriveGuards(params, rules, analysis)) ?? narrow(params, rules, analysis);
}

/** Whether a parent's column gives the key that its child's would. An application may spell equal texts in several ways. */
function sharesValues({ owner, query = "" }: CacheConfig, child: Column, parent: Column): boolean {
  if (mayDifferFromBinlog(query, parent) || !comparesAlike(child.type, parent.type)) return false;
  return owner === "cachetail" || child.type.kind === "integer";
}

function wordsOf(
  { query, key }: CacheConfig,
  rules: readonly Rule[],
  analysis: Analysis | undefined,
  { dialect }: Catalog,
): ReadonlySet<string> | undefined {
  if (query === undefined || !analysis || analysis.obscurity !== undefined) return undefined;
  const views = analysis.relations.flatMap((relation) => (relation.kind === "view" ? relation.sql : []));
  const lookups = rules.flatMap(({ target }) => (target.kind === "lookup" ? target.sql : []));
  // A `watch` takes a parameter from the column of its name, if there is one.
  return wordsIn([query, ...views, ...lookups, ...key.params], dialect);
}

function unfitForFilter({ where }: CacheConfig, { kind, why }: Exclude<KeySourceSearch, { kind: "found" }>): Problem {
  const message = `A Bloom filter could reject a key that has a result. ${why}`;
  return kind === "unfit"
    ? failure("bloom-unfit", where, message, 'Remove "bloom".')
    : warning("bloom-unfit", where, `${message} The cache runs without a filter.`, 'Remove "bloom".');
}
