// Sorts a table by the column whose heading is clicked: numbers by value, and before any text.
document.addEventListener("click", (event) => {
  const heading = event.target.closest("th");
  if (!heading) return;
  const ascending = heading.ariaSort !== "ascending";
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = ascending ? "ascending" : "descending";
  const body = heading.closest("table").tBodies[0];
  const entries = Array.from(body.rows, (row) => {
    const text = row.cells[heading.cellIndex].textContent;
    return { row, text, number: text === "" ? NaN : Number(text) };
  });
  const sign = ascending ? 1 : -1;
  entries.sort(
    (a, b) => isNaN(a.number) - isNaN(b.number) || sign * (a.number - b.number || a.text.localeCompare(b.text)),
  );
  body.replaceChildren();
  for (const { row } of entries) body.append(row);
});
