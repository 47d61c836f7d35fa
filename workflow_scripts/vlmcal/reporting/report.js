// Sorting and filtering. Without scripts, every table is still whole.
const collator = new Intl.Collator(undefined, { numeric: true });
const COMPARISONS = {
  "<": (a, b) => a < b, "<=": (a, b) => a <= b, ">": (a, b) => a > b, ">=": (a, b) => a >= b,
  "=": (a, b) => a === b,
};
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
// A cell such as "+0.120 (+0.080, +0.160)" counts as its first number.
const numberIn = (cell) => parseFloat(cell.textContent);

function sortBy(table, header) {
  const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of header.parentNode.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const isText = header.classList.contains("text");
  const keyed = [...table.tBodies[0].rows].map((row) => {
    const cell = row.cells[header.cellIndex];
    return { row, key: isText ? cell.textContent : numberIn(cell) };
  });
  const isEmpty = ({ key }) => key === "" || Number.isNaN(key);
  const compare = isText ? collator.compare : (a, b) => a - b;
  keyed.sort((a, b) => isEmpty(a) - isEmpty(b) || sign * compare(a.key, b.key) || 0);
  table.tBodies[0].append(...keyed.map(({ row }) => row));
}

function matcher(query, headers) {
  const [, sign, number] = query.match(/^\s*([<>]=?|=)\s*([-+]?\d*[.,]?\d+)\s*%?\s*$/) ?? [];
  if (sign) {
    const numeric = headers.filter((header) => !header.classList.contains("text"));
    const holds = (cell) => COMPARISONS[sign](numberIn(cell), Number(number.replace(",", ".")));
    return (row) => numeric.some((header) => holds(row.cells[header.cellIndex]));
  }
  const words = query.toLowerCase().split(/\s+/);
  return (row) => {
    const text = headers.map((header) => row.cells[header.cellIndex].textContent).join("\t");
    return words.every((word) => text.toLowerCase().includes(word));
  };
}

function addFilter(table, headers) {
  const column = make("select", { ariaLabel: "Column to filter" });
  column.append(new Option("Any column"), ...headers.map((own) => new Option(own.textContent)));
  const input = make("input", {
    type: "search", ariaLabel: "Filter rows", placeholder: "Filter: words, or > 0.5",
  });
  const count = make("output");
  const bar = make("div", { className: "filter" });
  bar.oninput = () => {
    const chosen = column.selectedIndex ? [headers[column.selectedIndex - 1]] : headers;
    const rows = [...table.tBodies[0].rows], matches = matcher(input.value, chosen);
    for (const row of rows) row.hidden = !matches(row);
    const shown = rows.filter((row) => !row.hidden).length;
    count.value = shown < rows.length ? `${shown} of ${rows.length} rows match` : "";
  };
  bar.append(column, input, count);
  table.parentNode.before(bar);
}

for (const table of document.querySelectorAll("table")) {
  if (table.tBodies[0].rows.length < 2) continue;
  const headers = [...table.tHead.rows[0].cells];
  addFilter(table, headers);
  for (const header of headers) {
    const button = make("button", { type: "button", textContent: header.textContent });
    button.onclick = () => sortBy(table, header);
    header.dataset.name = header.textContent;
    header.replaceChildren(button);
  }
}

// Browsers that lack ::details-content print only what is open.
let opened = [];
addEventListener("beforeprint", () => {
  opened = [...document.querySelectorAll("details:not([open])")];
  for (const details of opened) details.open = true;
});
addEventListener("afterprint", () => {
  for (const details of opened) details.open = false;
});
