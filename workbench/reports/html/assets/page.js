// Shows the one view that the address names, and keeps the address and the history in step with the reader.
// Without this script all the views show, one after another.

const SAVE_EVERY_MS = 150; // Browsers refuse to change the history much more often.
const SCROLLERS = ".listing, .canvas, .table";

class Router {
  constructor() {
    this.views = [...document.querySelectorAll(".view")];
    this.functions = new Map(); // Each is set up when it is first shown.
    this.address = {};
    this.savedAt = -Infinity;
    history.scrollRestoration = "manual";
    addEventListener("popstate", () => this.arrive());
    addEventListener("click", (event) => this.clicked(event));
    addEventListener("keydown", (event) => this.pressed(event));
    addEventListener("scroll", () => this.saveSoon(), { capture: true, passive: true });
    for (const root of document.querySelectorAll(".launches")) new LaunchTimeline(root, this);
    const navs = new ResizeObserver(() => this.measureNav());
    for (const nav of document.querySelectorAll("nav")) navs.observe(nav);
    this.arrive();
  }

  /** The links at the top wrap in a narrow window, and the sections keep clear of them. */
  measureNav() {
    this.view.style.setProperty("--nav-height", `${this.view.querySelector("nav").offsetHeight}px`);
  }

  /** Show the address that the browser is at: on opening, on a reload, and after Back. */
  arrive() {
    clearTimeout(this.timer);
    const scrolled = history.state;
    const { heat, frame } = this.address;
    this.show({ heat, frame, ...parseAddress(location.hash) });
    this.placeFocus();
    if (!scrolled) return this.scrollToTarget();
    const boxes = this.view.querySelectorAll(SCROLLERS);
    scrolled.boxes.forEach(([left, top], number) => boxes[number]?.scrollTo(left, top));
    scrollTo(0, scrolled.page);
  }

  /** Jump, so that Back returns here. The heat and the frame go along, and within one function the selection too. */
  go({ id, at, on }) {
    this.save();
    const kept = !at && this.view.contains(document.getElementById(id)) ? this.address : { at, on };
    const address = { ...this.address, id, at: kept.at, on: kept.on };
    if (formatAddress(address) !== location.hash) history.pushState(null, "", formatAddress(address));
    this.show(address);
    this.scrollToTarget();
    this.placeFocus();
  }

  /** Change the selection or the heat, with no new step in the history. */
  stay(changes) {
    this.show({ ...this.address, ...changes });
    this.saveSoon();
  }

  show(address) {
    const [before, target] = [this.view, document.getElementById(address.id)];
    this.view = target?.closest(".view") ?? this.views[0];
    this.address = { ...address, id: target ? address.id : this.view.id };
    for (const view of this.views) view.hidden = view !== this.view;
    if (this.view !== before) this.measureNav();
    document.title = `${this.view.dataset.title} - ikp-wb`;
    if (this.view.matches(".function") && !this.functions.has(this.view)) {
      this.functions.set(this.view, new FunctionView(this.view, this));
    }
    this.function = this.functions.get(this.view);
    this.function?.show(this.address);
  }

  /** In the code, the arrows move in a pane. Anywhere else they scroll the page. */
  placeFocus() {
    if (this.address.id === this.function?.section.id) this.function.focus();
    else document.activeElement.blur();
  }

  scrollToTarget() {
    const target = document.getElementById(this.address.id);
    const finding = target.matches("section") && target.querySelector(".finding.chosen");
    if (finding) finding.scrollIntoView({ block: "center" });
    else if (target === this.view) scrollTo(0, 0);
    else target.scrollIntoView();
  }

  save() {
    clearTimeout(this.timer);
    this.savedAt = performance.now();
    const boxes = [...this.view.querySelectorAll(SCROLLERS)].map((box) => [box.scrollLeft, box.scrollTop]);
    history.replaceState({ page: scrollY, boxes }, "", formatAddress(this.address));
  }

  saveSoon() {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.save(), this.savedAt + SAVE_EVERY_MS - performance.now());
  }

  clicked(event) {
    const link = event.target.closest('a[href^="#"]');
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    this.go(parseAddress(link.getAttribute("href")));
  }

  pressed(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "b") history.back();
    if (event.key === "b" || this.function?.pressed(event.key, event.target)) event.preventDefault();
  }
}

new Router();
