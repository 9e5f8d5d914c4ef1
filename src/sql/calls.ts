// A client's statement may call the same functions as a configured query, so both are judged by one list.
export { callsIn } from "./functions.ts";
