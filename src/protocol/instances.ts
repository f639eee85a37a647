// Whether the public fields of an instance are all of its content. If not, different values would count as one.

import { ifPossible } from "../errors.js";
import type { JsonObject } from "./json.js";

/** What the instances of one class inherit, apart from what every object does. */
interface Inherited {
  readonly privateFields: boolean;
  readonly getters: readonly string[];
  readonly members: number;
}

const NOTHING: Inherited = { privateFields: false, getters: [], members: 0 };
const known = new WeakMap<object, Inherited>();

/** A private name that is read or written, and not called. */
const PRIVATE_FIELD = /\bthis\.(#[\p{ID_Continue}$]+)(?![\p{ID_Continue}$(])/gu;

/** The language shows private fields nowhere but in the source of their class. */
function hasPrivateFields(type: unknown): boolean {
  const source = typeof type === "function" ? Function.prototype.toString.call(type) : "";
  return [...source.matchAll(PRIVATE_FIELD)].some(([, name]) => !source.includes(`static ${name}`));
}

function inheritedFrom(prototype: object | null): Inherited {
  // The last prototype is Object's, of whichever realm.
  if (prototype === null || Object.getPrototypeOf(prototype) === null) return NOTHING;
  let inherited = known.get(prototype);
  if (!inherited) {
    const above = inheritedFrom(Object.getPrototypeOf(prototype));
    const members = Object.entries(Object.getOwnPropertyDescriptors(prototype)).filter(
      ([name]) => name !== "constructor",
    );
    inherited = {
      privateFields: above.privateFields || hasPrivateFields(prototype.constructor),
      getters: [...above.getters, ...members.filter(([, { get }]) => get).map(([name]) => name)],
      members: above.members + members.length,
    };
    known.set(prototype, inherited);
  }
  return inherited;
}

/** Where `object` keeps content that its public fields do not show, if it does. */
export function findHiddenContent(object: JsonObject): string | undefined {
  const prototype = Object.getPrototypeOf(object);
  // Nearly every object ends here, so this comes before the slower check that covers it too.
  if (prototype === Object.prototype) return undefined;
  const inherited = inheritedFrom(prototype);
  if (inherited === NOTHING) return undefined;
  if (inherited.privateFields) return "private fields";
  const fields = Object.entries(object);
  if (fields.length === 0 && inherited.members + Reflect.ownKeys(object).length > 0)
    return inherited.getters.length > 0 ? "getters and no public field" : "no public field";
  if (inherited.getters.length === 0) return undefined;
  // A getter that only computes from the public fields works on a copy of them too.
  const copy = Object.setPrototypeOf(Object.fromEntries(fields), prototype);
  const gives = (from: JsonObject, name: string): boolean => ifPossible(() => from[name]) !== undefined;
  const hides = inherited.getters.some((name) => !gives(copy, name) && gives(object, name));
  return hides ? "a getter for what no public field holds" : undefined;
}
