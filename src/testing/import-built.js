// Loaded with `require`, so that this `import` is Node's own, and vitest compiles none of `dist` again.

export const importBuilt = (path) => import(`../../dist/${path}`);
