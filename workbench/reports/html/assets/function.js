// A function's page: its selection, heat, keys and zoom.

const ZOOM_STEP = 1.3;
const PANE_WIDTH = 400; // With less room for each, PTX and TTGIR start hidden.

class FunctionView {
  /** `router.go(address)` makes a step that Back undoes. `router.stay(address)` changes the present one. */
  constructor(root, router) {
    Object.assign(this, { root, router, code: new Code(root) });
    this.areas = [...root.querySelectorAll(".listing, .canvas")].map((box) => new Area(box, this.code));
    this.sass = this.areas.find(({ box }) => box.closest(".sass"));
    this.graph = this.areas.find(({ box }) => box.matches(".canvas"));
    this.section = root.querySelector("section.code");
    this.source = this.areas.find(({ isSource }) => isSource);
    const choices = { heat: root.querySelector("nav select"), frame: root.querySelector("select.frame") };
    this.choices = Object.entries(choices).filter(([, choice]) => choice);
    const linkTo = (at, on) => formatAddress({ id: this.section.id, at, on });
    this.detail = new Detail(root.querySelector(".detail"), this.code, linkTo);

    const room = Math.max(innerWidth / PANE_WIDTH, 2);
    for (const pane of [".pane.ptx", ".pane.ttgir"]) {
      const button = root.querySelector(`[data-toggle="${pane}"]`);
      if (button && root.querySelectorAll(".pane:not([hidden])").length > room) this.toggle(button);
    }
    this.zoom(0);
    root.addEventListener("click", (event) => this.clicked(event.target));
    for (const [setting, choice] of this.choices) {
      choice.addEventListener("change", () => {
        router.stay({ [setting]: choice.value });
        this.focus();
      });
    }
  }

  /** Show what an address names. A heat, frame or place that this function lacks gives way to its first. */
  show({ at, on, heat: heatName, frame: frameName }) {
    const heat = this.code.heats.find((each) => each.name === heatName) ?? this.code.heats[0];
    const frame = this.code.frames.find((each) => each.name === frameName) ?? this.code.frames[0];
    if (frame !== this.frame) this.showFrame(frame);
    if (heat !== this.heat) for (const area of this.areas) area.paint(heat);
    else if (frame !== this.frame) this.source.paint(heat);
    Object.assign(this, { heat, frame });
    for (const [setting, choice] of this.choices) choice.value = this[setting].name;

    const named = this.code.find(at);
    if (named && named !== this.place) this.showPaneOf(named);
    this.place = named ?? this.firstPlace();
    this.walk = this.code.walk(this.place, heat);
    const wanted = this.code.find(on)?.code[0];
    this.cursor = this.walk.includes(wanted) ? wanted : this.walk[0];
    this.light();
    for (const card of this.root.querySelectorAll(".finding")) {
      card.classList.toggle("chosen", card.dataset.finding === named?.name);
    }
  }

  showFrame(frame) {
    this.code.attribute(frame, this.source?.items.map((item) => item.place) ?? []);
    this.graph.retitle(this.code.frames.indexOf(frame));
    for (const part of this.root.querySelectorAll("[data-frame]")) part.hidden = part.dataset.frame !== frame.name;
    if (this.place) this.detail.showPlace(this.place);
  }

  /** The first finding; else the hottest instruction, but a GEMM's mainloop before a mere estimate. */
  firstPlace() {
    const finding = this.code.find(this.root.querySelector(".finding")?.dataset.finding);
    const link = this.heat.isEstimate && this.root.querySelector(".mainloop a");
    const mainloop = link ? this.code.find(parseAddress(link.getAttribute("href")).at) : null;
    return finding ?? mainloop ?? this.sass.nextHot(null, 0) ?? this.code.instructions[0];
  }

  /** A link to a line of PTX or TTGIR may be opened in a window where that pane starts hidden. */
  showPaneOf(place) {
    const holder = this.areas.find(({ items }) => !place.isInstruction && items.some((item) => item.place === place));
    const pane = holder?.box.closest(".pane[hidden]");
    if (pane) this.toggle(this.root.querySelector(`[data-toggle=".${[...pane.classList].join(".")}"]`));
  }

  light() {
    const selected = new Set(this.place.code);
    for (const area of this.areas) area.light(this.place, selected, this.cursor);
    this.detail.show(this.place, this.walk, this.cursor);
  }

  /** Give the keys to the pane that holds the selection. */
  focus() {
    const panes = this.areas.filter(({ box }) => box.matches(".listing") && box.checkVisibility());
    const holder = panes.find(({ current }) => current?.place === this.place) ?? this.sass;
    holder.box.focus({ preventScroll: true });
  }

  select(place, cursor) {
    if (!place) return;
    this.router.stay({ id: this.section.id, at: place.name, on: this.code.instructions[cursor]?.name });
  }

  clicked(target) {
    const [zoom, toggle, linked] = ["[data-zoom]", "[data-toggle]", "[data-at]"].map((part) => target.closest(part));
    const pane = this.areas.find(({ box }) => box.matches(".listing") && box.contains(target));
    if (zoom) this.zoom(Number(zoom.dataset.zoom));
    else if (toggle) this.toggle(toggle);
    else if (pane) this.clickedRow(pane, target);
    else if (linked) this.router.go({ id: this.section.id, at: linked.dataset.at });
  }

  clickedRow(pane, target) {
    const place = pane.items.find(({ node }) => node.contains(target))?.place;
    const isStep = place?.isInstruction && this.place.steps && this.walk.includes(place.code[0]);
    const { scrollLeft, scrollTop } = pane.box;
    if (isStep) this.select(this.place, place.code[0]);
    else this.select(place);
    pane.box.scrollTo(scrollLeft, scrollTop); // What the reader just clicked is in sight.
  }

  /** Return whether the key is one of ours. The arrows are, only in a pane: elsewhere they scroll the page. */
  pressed(key, target) {
    const focused = this.areas.find(({ box }) => box === target.closest(".listing"));
    const step = (by) => this.select(this.place, after(this.cursor, this.walk, by));
    const move = (by) => (this.place.steps ? step(by) : this.select((focused ?? this.sass).neighbour(by)));
    const hot = (by) => {
      const pane = focused ?? (this.source?.box.checkVisibility() ? this.source : this.sass);
      this.select(pane.nextHot(this.place, by));
    };
    const history = (by) => (this.place.steps ? step(by) : this.select(this.code.spillAt(this.cursor), this.cursor));
    const moves = {
      ...(focused && { ArrowDown: () => move(1), ArrowUp: () => move(-1) }),
      j: () => move(1),
      k: () => move(-1),
      n: () => step(1),
      N: () => step(-1),
      x: () => hot(1),
      X: () => hot(-1),
      v: () => history(1),
      V: () => history(-1),
      Escape: () => this.select(this.code.instructions[this.cursor]),
      i: () => this.toggle(this.root.querySelector('[data-toggle=".detail"]')),
    };
    const settings = {
      m: { heat: after(this.heat, this.code.heats).name },
      f: { frame: after(this.frame, this.code.frames).name },
    };
    if (key in settings) {
      this.router.stay(settings[key]);
    } else if (key in moves) {
      moves[key]();
      this.section.scrollIntoView({ block: "nearest" });
    }
    return key in settings || key in moves;
  }

  /** Hide or show a pane, or the figures. */
  toggle(button) {
    const part = this.root.querySelector(button.dataset.toggle);
    part.hidden = !part.hidden;
    button.setAttribute("aria-pressed", !part.hidden);
    if (this.place) this.light();
  }

  /** Zoom the graph in or out; with 0, fit its width, as far as it stays readable. */
  zoom(direction) {
    const picture = this.root.querySelector(".canvas svg");
    const [natural, room] = [picture.viewBox.baseVal.width, picture.parentElement.clientWidth - 32];
    const width = picture.getBoundingClientRect().width * ZOOM_STEP ** direction;
    picture.style.width = `${direction ? width : Math.max(Math.min(natural, room), natural * 0.75)}px`;
  }
}
