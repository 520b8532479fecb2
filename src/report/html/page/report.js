function sortBy(heading) {
  const body = heading.closest("table").tBodies[0], byNumber = heading.classList.contains("number");
  const rising = heading.ariaSort ? heading.ariaSort !== "ascending" : !byNumber;
  const cell = row => row.cells[heading.cellIndex], number = row => +(cell(row).dataset.order ?? -Number.MAX_VALUE);
  const order = (a, b) => byNumber ? number(a) - number(b) : cell(a).textContent.localeCompare(cell(b).textContent, "en", {numeric: true});
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = rising ? "ascending" : "descending";
  body.append(...[...body.rows].sort((a, b) => rising ? order(a, b) : order(b, a)));
}

for (const heading of document.querySelectorAll("th")) heading.onclick = () => sortBy(heading);
const places = document.querySelectorAll("figure"), painters = {timeline, step, pareto, curve, flame, heat};
JSON.parse(document.getElementById("figures").textContent).forEach((data, i) => new Figure(places[i], data, painters[data.kind]));
