// Selection, heat and zoom. All that it shows goes in as text; it never builds markup from data.
"use strict";

const ZOOM_STEP = 1.3;
const HOT_SHARE = 0.05;

/** Return the instruction indexes in runs such as "0-12,40". */
function indexesOf(runs) {
  const indexes = [];
  for (const run of runs ? runs.split(",") : []) {
    const [first, last = first] = run.split("-").map(Number);
    for (let index = first; index <= last; index++) indexes.push(index);
  }
  return indexes;
}

function make(tag, text) {
  const node = document.createElement(tag);
  node.textContent = text;
  return node;
}

function formatHeat(heat, value) {
  if (!value) return "";
  if (heat.total === null) return value.toLocaleString("en", { notation: "compact", maximumFractionDigits: 1 });
  const percent = (100 * value) / heat.total;
  if (percent < 0.05) return "";
  return (heat.isEstimate ? "~" : "") + percent.toFixed(percent < 9.95 ? 1 : 0) + "%";
}

class FunctionView {
  constructor(root) {
    this.root = root;
    this.data = JSON.parse(root.querySelector('script[type="application/json"]').textContent);
    this.instructions = [...root.querySelectorAll(".sass .row")];
    this.areas = [...root.querySelectorAll(".listing, .canvas")].map((box) => ({
      box,
      items: [...box.querySelectorAll("[data-code]")].map((node) => ({ node, code: indexesOf(node.dataset.code) })),
    }));
    const choice = root.querySelector("nav select");
    choice.addEventListener("change", () => this.paint(choice.value));
    root.addEventListener("click", (event) => this.clicked(event.target));
    addEventListener("keydown", (event) => this.pressed(event));
    this.paint(choice.value);
    this.zoom(0);
    this.selectFirst(choice.value);
  }

  /** Open on the first finding, or else on the hottest instruction. */
  selectFirst(name) {
    const values = this.data.heats[name].values;
    const hottest = values.reduce((best, value, index) => (value > values[best] ? index : best), 0);
    this.select(this.root.querySelector(".finding [data-code]") ?? this.instructions[hottest]);
  }

  paint(name) {
    const heat = this.data.heats[name];
    const combine = heat.isPeak ? (most, value) => Math.max(most, value) : (sum, value) => sum + value;
    for (const { items } of this.areas) {
      const values = items.map(({ node, code }) =>
        ("own" in node.dataset ? indexesOf(node.dataset.own) : code).reduce((v, i) => combine(v, heat.values[i]), 0),
      );
      // Where the cost is spread evenly, nothing is hot.
      const hottest = values.reduce((most, value) => Math.max(most, value), Math.max(heat.total * HOT_SHARE, 1));
      items.forEach(({ node }, place) => {
        const figure = node.querySelector("b, .heat");
        figure.textContent = formatHeat(heat, values[place]);
        const { style } = node.matches(".node") ? node : figure;
        if (figure.textContent) style.setProperty("--heat", (values[place] / hottest).toFixed(2));
        else style.removeProperty("--heat");
      });
    }
  }

  clicked(target) {
    const zoom = target.closest("[data-zoom]");
    const linked = target.closest("[data-code]");
    if (zoom) this.zoom(Number(zoom.dataset.zoom));
    if (!linked) return;
    this.select(linked);
    if (!linked.closest(".listing")) this.root.querySelector(".workspace").closest("section").scrollIntoView();
  }

  /** Move in the pane that has the focus. Elsewhere the arrows scroll the page, and j and k move in the SASS. */
  pressed(event) {
    if (this.root.hidden || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select")) return;
    const focused = event.target.closest(".listing");
    const step = { j: 1, k: -1, ...(focused && { ArrowDown: 1, ArrowUp: -1 }) }[event.key];
    if (!step) return;
    const area = this.areas.find(({ box }) => box === (focused ?? this.instructions[0].closest(".listing")));
    event.preventDefault();
    const at = (selector) => area.items.findIndex(({ node }) => node.matches(selector));
    const next = area.items[(at(".chosen") >= 0 ? at(".chosen") : at(".lit")) + step];
    if (next) this.select(next.node);
  }

  select(chosen) {
    const code = indexesOf(chosen.dataset.code);
    const selected = new Set(code);
    for (const { box, items } of this.areas) {
      const lit = items.filter((item) => item.code.some((index) => selected.has(index)));
      for (const node of box.querySelectorAll(".lit")) node.classList.remove("lit", "chosen");
      for (const { node } of lit) node.classList.add("lit");
      // Of a line and the call that it is inlined at, the line says more.
      const own = lit.find(({ node }) => !("own" in node.dataset)) ?? lit[0];
      if (own) this.reveal(box, box.contains(chosen) ? chosen : own.node);
    }
    if (chosen.matches(".lit")) chosen.classList.add("chosen");
    this.describe(chosen, code);
  }

  reveal(box, node) {
    const [outer, inner] = [box.getBoundingClientRect(), node.getBoundingClientRect()];
    if (inner.top < outer.top || inner.bottom > outer.bottom - 16) box.scrollTop += inner.top - outer.top - outer.height / 3;
    if (node.matches(".node") && (inner.left < outer.left || inner.right > outer.right)) {
      box.scrollLeft += inner.left - outer.left - (outer.width - inner.width) / 2;
    }
  }

  /** A PTX line has no figures of its own, so it shows those of its hottest instruction. */
  describe(chosen, code) {
    const fact = (number) => this.data.facts[number];
    let facts;
    if ("facts" in chosen.dataset) {
      facts = this.data.groups[chosen.dataset.facts].map(fact);
    } else {
      const values = this.data.heats[this.root.querySelector("nav select").value].values;
      const index = code.reduce((best, each) => (values[each] > values[best] ? each : best));
      const [offset, text] = ["i", "code"].map((part) => this.instructions[index].querySelector(part).textContent);
      const among = code.length > 1 ? `  (the hottest of ${code.length} instructions)` : "";
      facts = [["", `0x${offset}  ${text}${among}`], ...this.data.instructions[index].map(fact)];
    }
    const list = document.createElement("dl");
    for (const [label, text] of facts.slice(1)) {
      const entry = list.appendChild(document.createElement("div"));
      entry.append(make("dt", label), make("dd", text));
    }
    this.root.querySelector(".detail").replaceChildren(make("h4", facts[0][1]), list);
  }

  /** Zoom the graph in or out; with 0, fit its width, as far as it stays readable. */
  zoom(direction) {
    const picture = this.root.querySelector(".canvas svg");
    const [natural, room] = [picture.viewBox.baseVal.width, picture.parentElement.clientWidth - 32];
    const width = picture.getBoundingClientRect().width * ZOOM_STEP ** direction;
    picture.style.width = `${direction ? width : Math.max(Math.min(natural, room), natural / 2)}px`;
  }
}

const started = new Set();

/** Show the one view that the address names. Without this script all of them show, one after another. */
function show() {
  const target = document.getElementById(location.hash.slice(1));
  const views = [...document.querySelectorAll(".view")];
  const view = target?.closest(".view") ?? views[0];
  for (const other of views) other.hidden = other !== view;
  if (view.matches(".function") && !started.has(view)) {
    started.add(view);
    new FunctionView(view);
  }
  target?.scrollIntoView();
}

addEventListener("hashchange", show);
show();
