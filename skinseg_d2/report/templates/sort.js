for (const heading of document.querySelectorAll("#summary thead th")) {
  heading.addEventListener("click", () => {
    const numeric = heading.classList.contains("number");
    const first = heading.dataset.first;
    const other = first === "ascending" ? "descending" : "ascending";
    const order = heading.getAttribute("aria-sort") === first ? other : first;
    for (const cell of heading.parentElement.cells) cell.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", order);

    const body = heading.closest("table").tBodies[0];
    const value = (row) => row.cells[heading.cellIndex].dataset.value;
    const compare = (a, b) => (numeric ? a - b : a.localeCompare(b, undefined, { numeric: true }));
    const sign = order === "ascending" ? 1 : -1;
    // Rows without a value stay last either way: unknown is not zero.
    const rows = [...body.rows].sort(
      (a, b) => !value(a) - !value(b) || sign * compare(value(a), value(b)),
    );
    body.append(...rows);
    heading.closest("table").dispatchEvent(new Event("sorted"));
  });
}
