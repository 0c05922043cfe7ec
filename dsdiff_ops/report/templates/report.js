// Links within the page, sortable tables and copy buttons.
const report = (() => {
  const { element } = charts;

  function button(label, onClick) {
    const made = Object.assign(element("button", "", label), { type: "button" });
    made.addEventListener("click", onClick);
    return made;
  }

  // In MLflow's frame, a link to an #id leaves the report.
  function reveal(target) {
    for (let part = target; part; part = part.parentElement) if (part.matches("details")) part.open = true;
    target.scrollIntoView();
    target.tabIndex = -1;
    target.focus({ preventScroll: true });
  }

  function sortBy(table, heading) {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    const text = (row) => row.cells[heading.cellIndex]?.textContent ?? "";
    const isGap = (row) => ["–", "missing", ""].includes(text(row));
    const amount = (row) => Number(text(row).replace(/,|%.*| [(±].*/g, ""));
    const rows = [...table.tBodies[0].rows];
    const areNumbers = rows.every((row) => isGap(row) || !Number.isNaN(amount(row)));
    const compare = (a, b) => (areNumbers ? amount(a) - amount(b) : text(a).localeCompare(text(b), "en", { numeric: true }));
    table.tBodies[0].append(...rows.sort((a, b) => (isGap(a) || isGap(b) ? isGap(a) - isGap(b) : sign * compare(a, b))));
    for (const other of heading.parentElement.cells) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
  }

  // A sandboxed frame is refused the clipboard's newer interface.
  function copy(code, pressed) {
    getSelection().selectAllChildren(code);
    pressed.textContent = document.execCommand("copy") ? "Copied" : "Selected";
    setTimeout(() => (pressed.textContent = "Copy"), 2000);
  }

  for (const link of document.querySelectorAll('a[href^="#"]')) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      reveal(document.getElementById(link.getAttribute("href").slice(1)));
    });
  }
  for (const heading of document.querySelectorAll(".sortable:has(tbody tr + tr) thead th")) {
    if (heading.textContent) heading.replaceChildren(button(heading.textContent, () => sortBy(heading.closest("table"), heading)));
  }
  for (const code of document.querySelectorAll(".copyable code")) {
    code.after(button("Copy", (event) => copy(code, event.target)));
  }

  function choice(label, options, onChange) {
    const select = element("select", "", ...options.map((option) => element("option", "", option)));
    select.addEventListener("change", onChange);
    return [element("label", "", label, select), select];
  }

  const addAction = (rank, label, onClick) => document.querySelector(`#finding-${rank} .actions`)?.append(button(label, onClick));
  const content = (id) => JSON.parse(document.getElementById(id)?.textContent ?? "null");
  return { button, reveal, choice, addAction, content };
})();
