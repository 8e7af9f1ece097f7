// A pane or the graph, with the place that each of its rows or boxes stands for.

const HOT_SHARE = 0.05;
const ROW_HEIGHT = 18; // As in the style sheet.

class Area {
  constructor(box, code) {
    this.box = box;
    this.isSource = Boolean(box.closest(".source"));
    this.items = box.closest(".sass")
      ? code.rows.map((node, index) => ({ node, place: code.instructions[index] }))
      : [...box.querySelectorAll("[data-at]")].map((node) => ({ node, place: code.find(node.dataset.at) }));
    if (box.matches(".listing")) this.followHeadings();
  }

  /** Name the file, or the block, whose heading has scrolled out of sight. */
  followHeadings() {
    const [rows, where] = [this.box.querySelectorAll(".chunk > *"), this.box.parentElement.querySelector(".where")];
    let heading = "";
    const headings = [...rows].map((row) => (heading = row.matches(".heading") ? row.textContent : heading));
    this.box.addEventListener("scroll", () => (where.textContent = headings[Math.round(this.box.scrollTop / ROW_HEIGHT)]));
  }

  paint(heat) {
    for (const item of this.items) item.heat = heatOf(heat, item.place, this.isSource);
    // Where the cost is spread evenly, nothing is hot.
    const hottest = this.items.reduce((most, item) => Math.max(most, item.heat), Math.max(heat.total * HOT_SHARE, 1));
    for (const item of this.items) {
      const figure = item.node.querySelector("b, .heat");
      figure.textContent = formatHeat(heat, item.heat);
      const { style } = item.node.matches(".node") ? item.node : figure;
      if (figure.textContent) style.setProperty("--heat", (item.heat / hottest).toFixed(2));
      else style.removeProperty("--heat");
    }
  }

  /** Give the graph's boxes the titles that they have in a frame, which goes by its number. */
  retitle(frame) {
    for (const { node, place } of this.items) {
      const lines = place.titles[frame];
      node.querySelectorAll(".title").forEach((text, row) => (text.textContent = lines[row] ?? ""));
      place.title = lines[0];
    }
  }

  /** Light what shares code with the place, and bring the row that holds the cursor's instruction into sight. */
  light(place, selected, cursor) {
    for (const node of this.box.querySelectorAll(".lit")) node.classList.remove("lit", "chosen", "cursor");
    const lit = this.items.filter((item) => item.place.code.some((index) => selected.has(index)));
    for (const { node } of lit) node.classList.add("lit");
    const chosen = lit.find((item) => item.place === place);
    // Of a line and the call that it is inlined at, the line says more.
    const holding = (part) => lit.find((item) => (item.place[part] ?? item.place.code).includes(cursor));
    this.current = chosen ?? holding("own") ?? holding("code") ?? lit[0];
    chosen?.node.classList.add("chosen");
    this.current?.node.classList.add("cursor");
    if (this.box.matches(".listing")) this.box.scrollLeft = 0; // Scrolled sideways, a short line would be out of sight.
    if (this.current) reveal(this.box, this.current.node);
  }

  neighbour(step) {
    return this.items[this.current ? this.items.indexOf(this.current) + step : 0]?.place;
  }

  /** Return the place that comes after, or before, the chosen one in the order of heat. */
  nextHot(place, step) {
    const hot = this.items.filter((item) => item.heat).sort((a, b) => b.heat - a.heat);
    const places = hot.map((item) => item.place);
    return places.includes(place) ? after(place, places, step) : places[0];
  }
}
