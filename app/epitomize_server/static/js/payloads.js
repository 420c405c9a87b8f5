// Payloads as named fields, and a field's values as colours.

import { plain, significant } from "./format.js";
import { sum } from "./layout.js";

export const PALETTE = [
  "#4c78e8", "#f08a24", "#23a565", "#e5484d", "#9b62e0", "#12a5b8", "#e459ae", "#b99b0c", "#a86b4c", "#7ba82a",
];
const OTHER = "#8b8b9a";
const MOST_LABELS = 25;
const WHOLE_PAYLOAD = "payload";

const isRecord = (payload) => typeof payload === "object" && payload !== null && !Array.isArray(payload);
const natural = new Intl.Collator("en", { numeric: true });

/** A payload that is not an object counts as one field. */
export function fieldOf({ payload }, field) {
  if (isRecord(payload)) return Object.hasOwn(payload, field) ? payload[field] : null;
  return field === WHOLE_PAYLOAD ? payload : null;
}

export function fieldsOf(exemplars) {
  const named = ({ payload }) => (isRecord(payload) ? Object.keys(payload) : payload == null ? [] : [WHOLE_PAYLOAD]);
  return [...new Set(exemplars.flatMap(named))];
}

/** Order numbers by size and all else as text. */
export function compare(one, other) {
  if (![one, other].every((value) => ["number", "bigint"].includes(typeof value))) {
    return natural.compare(plain(one), plain(other));
  }
  return Number(one > other) - Number(one < other);
}

/** The field that most looks like a label: it has few values, and they lie apart on the map. */
export function likelyLabel(exemplars, fields) {
  const spreads = fields.flatMap((field) => {
    const groups = [...Map.groupBy(exemplars, (exemplar) => plain(fieldOf(exemplar, field))).values()];
    if (groups.length < 2 || groups.length > Math.min(MOST_LABELS, 0.7 * exemplars.length)) return [];
    return [{ field, spread: sum(groups.map(scatter)) / (exemplars.length - groups.length) }];
  });
  return spreads.sort((one, other) => one.spread - other.spread)[0]?.field;
}

function scatter(points) {
  const [x, y] = ["x", "y"].map((side) => sum(points.map((point) => point[side])) / points.length);
  return sum(points.map((point) => (point.x - x) ** 2 + (point.y - y) ** 2));
}

/** Colours for one field. A value keeps its colour for as long as some exemplar has it. */
export class Colouring {
  #slots = new Map();

  constructor(field) {
    this.field = field;
  }

  /** Give each exemplar its `colour`, and return the legend as [text, colour] pairs. */
  paint(exemplars) {
    const values = exemplars.map((exemplar) => fieldOf(exemplar, this.field));
    const present = values.filter((value) => value != null);
    const graded = present.every((value) => typeof value === "number") && new Set(present).size > PALETTE.length;
    const [colourOf, legend] = graded ? ramp(present) : this.#categories(present.map(plain));
    exemplars.forEach((exemplar, row) => (exemplar.colour = (values[row] != null && colourOf(values[row])) || OTHER));
    return exemplars.some(({ colour }) => colour === OTHER) ? [...legend, ["other", OTHER]] : legend;
  }

  #categories(texts) {
    const counts = new Map();
    for (const text of texts) counts.set(text, (counts.get(text) ?? 0) + 1);
    const slots = (this.#slots = new Map([...this.#slots].filter(([text]) => counts.has(text))));
    const free = PALETTE.filter((colour) => ![...slots.values()].includes(colour));
    const newcomers = [...counts.keys()].filter((text) => !slots.has(text));
    const commonest = newcomers.sort((one, other) => counts.get(other) - counts.get(one)).slice(0, free.length);
    if (commonest.length === newcomers.length) commonest.sort(natural.compare);
    commonest.forEach((text, place) => slots.set(text, free[place]));
    return [(value) => slots.get(plain(value)), [...slots].sort(([one], [other]) => natural.compare(one, other))];
  }
}

/** From blue to amber by rank, so that a few extreme values do not take the whole range. */
function ramp(numbers) {
  const sorted = [...new Set(numbers)].sort((one, other) => one - other);
  const ranks = new Map(sorted.map((value, rank) => [value, rank / (sorted.length - 1)]));
  const colourOf = (value) => `oklch(${0.52 + 0.26 * ranks.get(value)} 0.16 ${260 + 175 * ranks.get(value)})`;
  const marks = [0, 0.25, 0.5, 0.75, 1].map((share) => sorted[Math.round(share * (sorted.length - 1))]);
  return [colourOf, marks.map((value) => [significant(value), colourOf(value)])];
}
