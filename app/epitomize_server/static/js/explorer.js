// The map and the table of one stream, linked, with what entered and left since the picture before.

import { dot, element, setMessage, setText } from "./dom.js";
import { percent, plain, share } from "./format.js";
import { place, sum } from "./layout.js";
import { PointMap } from "./map.js";
import { Colouring, fieldOf, fieldsOf, likelyLabel } from "./payloads.js";
import { ExemplarTable } from "./table.js";
import { lookLikeImages, thumbnail } from "./thumbnails.js";

const CHANGE_MILLISECONDS = 4000;
const TIP_FIELDS = 5;

const byIndex = (points) => new Map(points.map((point) => [point.index, point]));
const isSame = (one, other) => one?.id === other.id && plain(one.vector) === plain(other.vector);

export class Explorer {
  #parts;
  #map;
  #table;
  #picture = null;
  #fields = [];
  #colouring;
  #changeTimer = 0;
  /** Undefined until the data or the user decides. */
  showsImages;

  /** `actions`: `onPin` and `onForget` with an exemplar, and `onImages` when vectors are newly needed or not. */
  constructor(parts, actions, signal) {
    this.#parts = parts;
    const onPoint = (exemplar, spot) => this.#point(exemplar, spot);
    this.#table = new ExemplarTable(parts.table, parts.pager, { ...actions, onPoint });
    this.#map = new PointMap(parts.map, { onPoint, onPick: (exemplar) => this.#table.reveal(exemplar) }, signal);
    parts.field.onchange = () => {
      const field = this.#fields[parts.field.selectedIndex - 1];
      this.#colouring = field === undefined ? null : new Colouring(field);
      this.#render();
    };
    parts.images.onchange = () => {
      this.showsImages = parts.images.checked;
      actions.onImages();
    };
    signal.addEventListener("abort", () => clearTimeout(this.#changeTimer));
  }

  show({ sample, exemplars, explained }) {
    const earlier = this.#picture ?? { sample: [], exemplars: [], left: [] };
    const axes = place([...sample, ...exemplars], byIndex([...earlier.sample, ...earlier.exemplars]));
    const shown = sum(axes.flatMap((axis) => axis.map((weight, component) => weight ** 2 * explained[component])));
    setText(this.#parts.explained, shown ? `${percent(shown)} of the variance` : "");
    setMessage(this.#parts.vacant, exemplars.length ? null : "No points to show yet");
    if (exemplars[0]?.vector) this.#parts.images.checked = this.showsImages ??= lookLikeImages(exemplars);

    const [before, now] = [byIndex(earlier.exemplars), byIndex(exemplars)];
    const left = earlier.exemplars.filter(({ index }) => !now.has(index));
    const changed = before.size > 0 && (left.length > 0 || exemplars.some(({ index }) => !before.has(index)));
    exemplars.forEach((exemplar, row) => {
      const known = before.get(exemplar.index);
      exemplar.rank = row + 1;
      exemplar.entered = changed ? !known : Boolean(known?.entered);
      if (this.showsImages && exemplar.vector) {
        exemplar.image = (isSame(known, exemplar) && known.image) || thumbnail(exemplar.vector);
      }
    });
    this.#picture = { sample, exemplars, left: changed ? left : earlier.left };
    if (changed) this.#expireChanges();
    this.#offerFields(exemplars);
    this.#render();
  }

  #expireChanges() {
    clearTimeout(this.#changeTimer);
    this.#changeTimer = setTimeout(() => {
      this.#picture.left = [];
      for (const exemplar of this.#picture.exemplars) exemplar.entered = false;
      this.#render();
    }, CHANGE_MILLISECONDS);
  }

  /** The list is rebuilt only when it differs, for that would close it under the user's hand. */
  #offerFields(exemplars) {
    const { field: select, fieldLabel } = this.#parts;
    const present = fieldsOf(exemplars);
    const fields = [...new Set([...this.#fields.filter((field) => present.includes(field)), ...present])];
    if (plain(fields) !== plain(this.#fields)) {
      select.replaceChildren(new Option("nothing"), ...fields.map((field) => new Option(field)));
      this.#fields = fields;
    }
    const label = this.#colouring === undefined ? likelyLabel(exemplars, fields) : undefined;
    if (label !== undefined) this.#colouring = new Colouring(label);
    select.selectedIndex = fields.indexOf(this.#colouring?.field) + 1;
    fieldLabel.hidden = !fields.length;
  }

  get #fieldsByInterest() {
    const coloured = this.#colouring?.field;
    return this.#fields.toSorted((one, other) => (other === coloured) - (one === coloured));
  }

  #render() {
    const { exemplars, left } = this.#picture;
    for (const exemplar of exemplars) exemplar.colour = undefined;
    const legend = this.#fields.includes(this.#colouring?.field) ? this.#colouring.paint(exemplars) : [];
    this.#parts.legend.replaceChildren(...legend.map(([text, colour]) => element("li", {}, dot(colour), text)));
    const entered = exemplars.filter((exemplar) => exemplar.entered).length;
    setText(this.#parts.changes, entered || left.length ? `${entered} entered, ${left.length} left` : "");
    this.#map.show(this.#picture);
    this.#table.show(exemplars, this.#fieldsByInterest);
  }

  /** Mark an exemplar in both places, and describe it beside its `spot` on the map if the pointer is there. */
  #point(exemplar, spot) {
    const { tip, map } = this.#parts;
    this.#map.mark(exemplar?.index);
    this.#table.mark(exemplar?.index);
    tip.hidden = !spot;
    if (!spot) return;
    const fields = this.#fieldsByInterest.slice(0, TIP_FIELDS);
    const lines = fields.map((field) => `${field}: ${plain(fieldOf(exemplar, field))}`);
    const heading = element("strong", {}, `${exemplar.id} · ${share(exemplar.share)} of the stream`);
    tip.replaceChildren(heading, ...lines.map((line) => element("span", {}, line)));
    const above = spot.y - spot.radius - 10 - tip.offsetHeight;
    tip.style.left = `${Math.max(4, Math.min(spot.x - tip.offsetWidth / 2, map.clientWidth - tip.offsetWidth - 4))}px`;
    tip.style.top = `${above > 0 ? above : spot.y + spot.radius + 10}px`;
  }
}
