export const Exit = { fine: 0, failure: 1, usage: 2 } as const;

export type Exit = (typeof Exit)[keyof typeof Exit];
