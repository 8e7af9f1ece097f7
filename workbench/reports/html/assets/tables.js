// A click on a column's heading sorts the table by it, a second the other way, and a third brings back the first order.

const BY_TEXT = new Intl.Collator("en", { numeric: true });
const firstOrders = new WeakMap();

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  if (!firstOrders.has(body)) firstOrders.set(body, [...body.rows]);
  const cycle = heading.matches(".text, .offset") ? ["ascending", "descending"] : ["descending", "ascending"];
  const order = cycle[cycle.indexOf(heading.getAttribute("aria-sort")) + 1];
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  if (order) heading.setAttribute("aria-sort", order);

  const sign = order === "ascending" ? 1 : -1;
  const compare = (...rows) => {
    const [a, b] = rows.map((row) => row.cells[heading.cellIndex]);
    // What was not measured is last, either way.
    if (a.dataset.value === "" || b.dataset.value === "") return (a.dataset.value === "") - (b.dataset.value === "");
    return sign * (a.dataset.value ? a.dataset.value - b.dataset.value : BY_TEXT.compare(a.textContent, b.textContent));
  };
  const rows = firstOrders.get(body);
  body.append(...(order ? rows.toSorted(compare) : rows));
}

addEventListener("click", (event) => {
  const heading = event.target.closest("th button")?.parentElement;
  if (heading) sortBy(heading);
});
