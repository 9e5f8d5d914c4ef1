import editDistance from "damerau-levenshtein";

/** The candidate that `word` most likely misspells, if any is near. Swapping two neighbours counts as one edit. */
export function nearest(word: string, candidates: readonly string[]): string | undefined {
  const typed = fold(word);
  let best: string | undefined;
  let least = typed.length > 5 ? 3 : 2;
  for (const candidate of candidates) {
    const wanted = fold(candidate);
    if (Math.abs(wanted.length - typed.length) > 2) continue;
    // A unit added to a short key, as in `ttlMs`, counts as one edit, so that `ttl` is still suggested.
    const edits = typed === `${wanted}ms` ? 1 : editDistance(typed, wanted).steps;
    if (edits < least) [best, least] = [candidate, edits];
  }
  return best;
}

function fold(word: string): string {
  return word
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[-_\s]/g, "");
}
