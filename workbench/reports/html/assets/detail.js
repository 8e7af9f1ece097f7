// The figures under the code: those of the selected place, beside those of the instruction at the cursor.

class Detail {
  /** `linkTo(at, on)` gives the address of a place in this function. */
  constructor(box, code, linkTo) {
    Object.assign(this, { box, code, linkTo });
    this.ofPlace = make("div", { className: "of-place" });
    this.ofInstruction = make("div", { className: "of-instruction" });
    this.place = null;
    box.replaceChildren(this.ofPlace, this.ofInstruction);
  }

  show(place, walk, cursor) {
    if (place !== this.place) this.showPlace(place);
    this.place = place;
    this.showInstruction(place, walk, cursor);
    for (const step of this.ofPlace.querySelectorAll(".step")) {
      step.classList.toggle("cursor", Number(step.dataset.index) === cursor);
    }
    const step = this.ofPlace.querySelector(".cursor");
    if (step) reveal(this.ofPlace.scrollHeight > this.ofPlace.clientHeight ? this.ofPlace : this.box, step);
  }

  showPlace(place) {
    this.ofPlace.hidden = Boolean(place.isInstruction);
    this.ofPlace.replaceChildren();
    if (place.isInstruction) return;
    const title = make("h4", {}, make("a", { href: this.linkTo(place.name) }, place.title));
    this.ofPlace.append(title, make("code", {}, place.text), this.facts(place.facts));
    if (place.steps) this.ofPlace.append(this.history(place));
    this.ofPlace.scrollTop = this.box.scrollTop = 0;
  }

  history(place) {
    const steps = place.steps.map(([index, stage, note]) => {
      const { name } = this.code.instructions[index];
      const step = make("a", { className: "step", href: this.linkTo(place.name, name) });
      step.dataset.index = index;
      step.append(...[stage, name, this.code.text(index), note].map((text) => make("span", {}, text)));
      return step;
    });
    return make("div", { className: "history" }, ...steps);
  }

  showInstruction(place, walk, cursor) {
    const { name, facts } = this.code.instructions[cursor];
    const title = make("h4", {}, make("a", { href: this.linkTo(name) }, `${name}  ${this.code.text(cursor)}`));
    const tools = make("p", { className: "walk" });
    if (walk.length > 1) {
      const move = (text, step) => {
        const target = this.code.instructions[after(cursor, walk, step)];
        return make("a", { href: this.linkTo(place.name, target.name) }, text);
      };
      const noun = place.steps ? "step" : "instruction";
      tools.append(`${noun} ${walk.indexOf(cursor) + 1} of ${walk.length}`, move("previous (N)", -1), move("next (n)", 1));
    }
    const spill = !place.steps && this.code.spillAt(cursor);
    if (spill) tools.append(make("a", { href: this.linkTo(spill.name, name) }, "the spill's history (v)"));
    this.ofInstruction.replaceChildren(title, tools, this.facts(facts));
  }

  facts(numbers) {
    const entries = numbers.map((number, position) => {
      const [label, text, target] = this.code.facts[number];
      const link = target !== null && make("a", { href: this.linkTo(this.code.instructions[target].name) }, text);
      const repeats = label === this.code.facts[numbers[position - 1]]?.[0];
      return make("div", {}, make("dt", { className: repeats ? "repeated" : "" }, label), make("dd", {}, link || text));
    });
    return make("dl", {}, ...entries);
  }
}
