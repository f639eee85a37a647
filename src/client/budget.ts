// The ε that a client spends on its forms.

import type { Parameters } from "../protocol/parameters.js";
import { placesOf, type Questions } from "../protocol/questions.js";

export interface Spender {
  /** The most ε to spend in one epoch. */
  readonly budget?: number | undefined;
  readonly parameters: Parameters;
  readonly questions?: Questions | undefined;
}

/** In floating point, 0.3 holds 0.1 not quite three times. */
const rounded = (epsilon: number): number => Number(epsilon.toPrecision(12));

/** What a form costs, sampled out or not. A fetched `star.json` could claim any lower ε, to draw more forms. */
export function costOf({ parameters, questions }: Spender, fetched = parameters): number {
  const { epsilon = 0 } = parameters.privacy ?? fetched.privacy ?? {};
  return rounded(epsilon * (questions ? placesOf(questions) : 1));
}

/** Whether the budget allows another form when so much of it is `spent`. */
export const isInBudget = (spender: Spender, spent: number): boolean =>
  spender.budget === undefined || rounded(spent + costOf(spender)) <= spender.budget;

/** Why a client could never report within its budget. */
export function findBudgetConflict(spender: Spender): string | undefined {
  const { budget, parameters, questions } = spender;
  if (budget === undefined) return undefined;
  if (!Number.isFinite(budget)) return "must be a number";
  if (!parameters.privacy) return "needs a private round, since any other report has no bound on its epsilon";
  if (isInBudget(spender, 0)) return undefined;
  const what = questions ? `the form's ${placesOf(questions)} places` : "one report";
  return `is less than the epsilon of ${what}, ${costOf(spender)}`;
}
