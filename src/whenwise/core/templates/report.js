for (const figure of document.querySelectorAll("figure.table")) {
  const body = figure.querySelector("tbody");
  const headers = [...figure.querySelectorAll("th")];

  figure.querySelector("input")?.addEventListener("input", (event) => {
    const wanted = event.target.value.toLowerCase();
    for (const row of body.rows) row.hidden = !row.textContent.toLowerCase().includes(wanted);
  });

  headers.forEach((header, column) => header.addEventListener("click", () => {
    const direction = header.ariaSort === "ascending" ? -1 : 1;
    const text = (row) => row.cells[column].textContent;
    const number = (row) => {
      const value = parseFloat(text(row).replaceAll(",", ""));
      return Number.isNaN(value) ? direction * Number.MAX_VALUE : value; // gaps go last
    };
    const compare = header.classList.contains("number")
      ? (a, b) => number(a) - number(b)
      : (a, b) => text(a).localeCompare(text(b), undefined, { numeric: true });
    body.append(...[...body.rows].sort((a, b) => direction * compare(a, b)));
    for (const other of headers) other.ariaSort = null;
    header.ariaSort = direction > 0 ? "ascending" : "descending";
  }));
}

// Paper has nothing to click on, so folded sections open for printing.
addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details")) details.open = true;
});
