// The exemplars as a sortable, paged table. Rows are reused, so that an update keeps the focus where it is.

import { arrange, dot, element, setText } from "./dom.js";
import { plain, share, whole } from "./format.js";
import { compare, fieldOf } from "./payloads.js";
import { thumbnail } from "./thumbnails.js";

const PAGE_SIZE = 50;
const MOST_FIELDS = 48;
const MOST_CHARACTERS = 300;

const RANK = { title: "#", value: (exemplar) => exemplar.rank, className: "number" };
const ID = { title: "Id", value: (exemplar) => exemplar.id };
const SHARE = { title: "Share", value: (exemplar) => exemplar.share, text: share, className: "number" };
const GAIN = {
  title: "Gain",
  value: (exemplar) => exemplar.gain,
  text: (gain) => gain.toFixed(3),
  className: "number",
};
const TIME = {
  title: "Time",
  value: (exemplar) => exemplar.time,
  text: (time) => (time == null ? "" : new Date(1000 * time).toLocaleString()),
};

export class ExemplarTable {
  #table;
  #pager;
  #handlers;
  #exemplars = [];
  #columns = [];
  #shape = null;
  #rows = new Map();
  #order = { place: 0, sign: 1 };
  #page = 0;
  #marked = null;

  /** `handlers`: `onPoint` with the exemplar whose row has the pointer or the focus, `onPin` and `onForget`. */
  constructor(table, pager, handlers) {
    [this.#table, this.#pager, this.#handlers] = [table, pager, handlers];
    pager.firstChild.onclick = () => this.#turnTo(this.#page - 1);
    pager.lastChild.onclick = () => this.#turnTo(this.#page + 1);
    const body = table.tBodies[0];
    body.onpointerover = (event) => handlers.onPoint(event.target.closest("tr")?.exemplar);
    body.addEventListener("focusin", (event) => handlers.onPoint(event.target.closest("tr").exemplar));
    body.onpointerleave = () => handlers.onPoint(null);
    body.onkeydown = (event) => this.#onArrow(event);
  }

  /** `fields` are the payloads' fields, in the order to show them. */
  show(exemplars, fields) {
    const timed = exemplars.some(({ time }) => time != null);
    const shape = JSON.stringify([fields, timed, Boolean(exemplars[0]?.image)]);
    this.#exemplars = exemplars;
    if (shape !== this.#shape) {
      const [first, ...others] = fields
        .slice(0, MOST_FIELDS)
        .map((field) => ({ title: field, value: (exemplar) => fieldOf(exemplar, field) }));
      const sorted = this.#columns[this.#order.place]?.title;
      this.#columns = [RANK, ID, first, SHARE, GAIN, timed && TIME, ...others].filter(Boolean);
      this.#order.place = Math.max(0, this.#columns.findIndex(({ title }) => title === sorted));
      this.#shape = shape;
      this.#rows.clear();
      this.#buildHead();
    }
    this.#render();
  }

  mark(index) {
    this.#rows.get(this.#marked)?.classList.remove("marked");
    this.#rows.get(index)?.classList.add("marked");
    this.#marked = index;
  }

  /** Turn to an exemplar's row and focus it. */
  reveal({ index }) {
    this.#turnTo(Math.floor(this.#sorted().findIndex((exemplar) => exemplar.index === index) / PAGE_SIZE));
    this.#rows.get(index).focus();
  }

  #buildHead() {
    const heads = this.#columns.map(({ title, className = "" }, place) => {
      const onclick = () => {
        const first = className && place ? -1 : 1;
        this.#order = { place, sign: this.#order.place === place ? -this.#order.sign : first };
        this.#turnTo(0);
      };
      return element("th", { className, scope: "col" }, element("button", { onclick }, title));
    });
    const actions = element("th", {}, element("span", { className: "unseen" }, "Actions"));
    this.#table.tHead.replaceChildren(element("tr", {}, ...heads, actions));
  }

  #sorted() {
    const { value } = this.#columns[this.#order.place];
    return this.#exemplars.toSorted((one, other) => this.#order.sign * compare(value(one), value(other)));
  }

  #turnTo(page) {
    this.#page = page;
    this.#table.parentElement.scrollTop = 0;
    this.#render();
  }

  #render() {
    const total = this.#exemplars.length;
    const lastPage = Math.max(0, Math.ceil(total / PAGE_SIZE) - 1);
    this.#page = Math.min(this.#page, lastPage);
    const start = this.#page * PAGE_SIZE;
    const shown = this.#sorted().slice(start, start + PAGE_SIZE);
    const largest = Math.max(...this.#exemplars.map(SHARE.value)) || 1;
    this.#rows = new Map(shown.map((exemplar) => [exemplar.index, this.#filledRow(exemplar, largest)]));
    arrange(this.#table.tBodies[0], [...this.#rows.values()]);
    [...this.#table.tHead.rows[0].cells].forEach((head, place) => {
      head.ariaSort = place === this.#order.place ? (this.#order.sign > 0 ? "ascending" : "descending") : null;
    });
    const [previous, range, next] = this.#pager.children;
    this.#pager.hidden = lastPage === 0;
    [previous.disabled, next.disabled] = [this.#page === 0, this.#page === lastPage];
    setText(range, `${whole(start + 1)}–${whole(start + shown.length)} of ${whole(total)}`);
  }

  #filledRow(exemplar, largestShare) {
    const known = this.#rows.get(exemplar.index);
    const row = known && known.exemplar.image === exemplar.image ? known : this.#newRow(exemplar);
    row.exemplar = exemplar;
    this.#columns.forEach(({ value, text = plain }, place) => {
      const content = text(value(exemplar)).slice(0, MOST_CHARACTERS);
      setText(row.cells[place].querySelector("span"), content);
      row.cells[place].title = content.length > 20 ? content : "";
    });
    row.querySelector("i, canvas").style.background = exemplar.colour ?? "var(--accent)";
    row.querySelector("meter").value = exemplar.share / largestShare;
    row.classList.toggle("entered", exemplar.entered);
    row.classList.toggle("marked", exemplar.index === this.#marked);
    const [pin, forget] = row.lastChild.children;
    setText(pin, exemplar.pinned ? "Unpin" : "Pin");
    pin.classList.toggle("pinned", exemplar.pinned);
    for (const button of [pin, forget]) button.ariaLabel = `${button.textContent} ${exemplar.id}`;
    return row;
  }

  #newRow({ image, vector }) {
    const cells = this.#columns.map(({ className = "" }) => element("td", { className }, element("span")));
    cells[this.#columns.indexOf(ID)].prepend(image ? thumbnail(vector) : dot());
    cells[this.#columns.indexOf(SHARE)].append(element("meter", { ariaHidden: "true" }));
    const pin = element("button", { onclick: () => this.#handlers.onPin(row.exemplar) });
    const forget = element("button", { onclick: () => this.#handlers.onForget(row.exemplar) }, "Forget");
    const row = element("tr", { tabIndex: -1 }, ...cells, element("td", {}, pin, forget));
    return row;
  }

  /** The arrow keys go to the same button in the row above or below. */
  #onArrow(event) {
    const row = event.target.closest("tr");
    const neighbour = { ArrowUp: row.previousSibling, ArrowDown: row.nextSibling }[event.key];
    if (!neighbour) return;
    event.preventDefault();
    const place = [...row.lastChild.children].indexOf(event.target);
    (neighbour.lastChild.children[place] ?? neighbour).focus();
  }
}
