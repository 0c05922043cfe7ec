// Point at a dot for its row, picture or text. Pick a finding or a prototype to light up its members.
(() => {
  const { element, number } = charts;
  const data = report.content("explorer");
  if (!data) return;
  const boxes = [...document.querySelectorAll(".chart.map")];
  const hasPreviews = Object.keys(data.previews).length > 0;

  function preview(own) {
    if (!own) return [element("p", "quiet", "Its content is withheld.")];
    if (Array.isArray(own)) {
      return [element("dl", "", ...own.map((cell, at) => element("div", "", element("dt", "", data.columns[at]), element("dd", "", cell))))];
    }
    const content = own.image ? Object.assign(element("img"), { src: own.image, alt: "" }) : Object.assign(element("p", "", own.text), { dir: "auto" });
    return [content, element("p", "quiet", own.label)];
  }

  function explore(box) {
    const shape = JSON.parse(box.dataset.shape);
    const keys = Object.keys(shape.groups);
    const prototypes = (shape.marks?.labels ?? []).map((label, place) => ({
      label: `Prototype ${label}`,
      isLit: (key, at) => shape.groups[key].nearest[at] === place,
    }));
    const findings = data.findings.map(({ rank, label, rows }) => {
      const sets = Object.fromEntries(keys.map((key) => [key, new Set(rows[key])]));
      return { rank, label, isLit: (key, at) => sets[key].has(shape.groups[key].rows[at]) };
    });
    const choices = [{ label: "All rows" }, ...findings, ...prototypes.sort((a, b) => a.label.localeCompare(b.label, "en", { numeric: true }))];
    const dots = keys.flatMap((key) => shape.groups[key].rows.map((row, at) => ({ key, at, id: `${key} ${row}` })));
    const opened = dots.filter((dot) => dot.id in data.previews);
    // A side that is withheld can still be pointed at, for its rows' numbers.
    const openSides = new Set(opened.map((dot) => dot.key));
    const pointable = dots.filter((dot) => dot.id in data.previews || !openSides.has(dot.key));
    const hint = opened.length < dots.length && hasPreviews ? ` The pointer goes to the nearest of the ${number(opened.length, 15)} that this page holds.` : "";
    const [panel, count] = [element("div", "preview", element("p", "quiet", `Point at a dot, or tap it, to see its row.${hint}`)), element("p", "quiet")];
    const view = { onPoint };
    const candidates = () => pointable.filter((dot) => view.isLit?.(dot.key, dot.at) ?? true);

    function pick(dot) {
      if (!dot || dot === view.picked) return;
      const points = shape.groups[dot.key];
      const part = [...findings, ...prototypes].filter((one) => one.isLit(dot.key, dot.at)).map((one) => one.label);
      view.picked = dot;
      panel.replaceChildren(element("p", "", element("b", "", `${dot.key} row ${points.rows[dot.at]}`), ["", ...part].join(" · ")), ...preview(data.previews[dot.id]));
      view.redraw();
    }

    function onPoint(plot, own, left, top) {
      const distance = ({ key, at }) => Math.hypot(plot.valToPos(shape.groups[key].x[at], "x") - left, plot.valToPos(shape.groups[key].y[at], "y") - top);
      const near = candidates().filter((dot) => own.includes(dot.key)).map((dot) => [distance(dot), dot]);
      pick(near.reduce((best, other) => (other[0] < best[0] ? other : best), [Infinity])[1]);
    }

    function next() {
      const own = candidates().reverse(); // the current side first
      pick(own[(own.indexOf(view.picked) + 1) % own.length]);
    }

    function light() {
      view.isLit = choices[select.selectedIndex].isLit;
      const lit = (key) => dots.filter((dot) => dot.key === key && view.isLit(key, dot.at)).length;
      count.textContent = view.isLit ? `Lit: ${keys.map((key) => `${number(lit(key), 15)} of ${number(shape.groups[key].rows.length, 15)} ${key} dots`).join(", and ")}.` : "";
      view.redraw?.();
    }

    const [label, select] = report.choice("Light up", choices.map((one) => one.label), light);
    panel.ariaLive = "polite";
    box.before(element("div", "controls", label, report.button("Show a row", next)), count);
    box.after(panel);
    charts.scatter(box, shape, view);
    for (const finding of box === boxes.at(-1) ? findings : []) {
      report.addAction(finding.rank, "Show on the map", () => {
        select.selectedIndex = choices.indexOf(finding);
        light();
        report.reveal(box.closest("figure"));
      });
    }
  }

  boxes.forEach(explore);
})();
