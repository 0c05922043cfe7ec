// Draws one column from the embedded counts: in all rows, in a finding's rows, or in one source.
(() => {
  const { element, number, percent, legend } = charts;
  const data = report.content("counts");
  if (!data) return;
  const HUES = ["reference", "current"];
  const rows = [...document.querySelectorAll("#column-list tbody tr")];
  const panel = element("div");
  const [columnLabel, columns] = report.choice("Column", data.columns.map((column) => column.name), draw);
  const [subsetLabel, subsets] = report.choice("Within", data.subsets.map((subset) => subset.label), draw);

  const figure = (title, ...parts) => element("figure", "", element("h4", "", title), ...parts);
  const counted = (count, noun) => `${number(count, 15)} ${noun}${count === 1 ? "" : "s"}`;
  const quiet = (text) => element("p", "quiet", text);

  function sized(made, property, share) {
    if (share) made.style[property] = `${100 * share}%`;
    return made;
  }

  function bars(labels, sides) {
    const top = Math.max(...sides.flatMap((side) => side.shares)) || 1;
    const bar = (share, hue) => element("p", hue, element("span", "", share ? sized(element("i"), "width", share / top) : ""), percent(share));
    const lines = [...labels, "missing"].map((label, at) => [label, sides.map((side) => side.shares[at])]);
    const drawn = lines.filter(([, shares]) => shares.some(Boolean));
    return element("div", "bars", ...drawn.map(([label, shares]) => element("div", "", element("span", "", label), element("div", "", ...shares.map((share, side) => bar(share, HUES[side]))))));
  }

  function histogram(edges, sides) {
    const top = Math.max(...sides.flatMap((side) => side.shares)) || 1;
    const ends = edges.map((edge) => number(edge, 12));
    const every = Math.floor(ends.length / (ends.every((end) => end.length < 8) ? 6 : 3)) + 1;
    const ranges = [`up to ${ends[0]}`, ...ends.slice(1).map((end, at) => `over ${ends[at]} to ${end}`), `over ${ends.at(-1)}`, "missing"];
    const bins = ranges.map((range, at) => {
      const [shares, isGaps] = [sides.map((side) => side.shares[at]), at === ranges.length - 1];
      const bin = element("div", isGaps ? "gaps" : "", ...shares.map((share, side) => sized(element("i", HUES[side]), "height", share / top)));
      if (isGaps || (at < ends.length && at % every === 0)) bin.append(element("span", "", isGaps ? range : ends[at]));
      return Object.assign(bin, { hidden: isGaps && !shares.some(Boolean), title: `${range}: ${shares.map((share, side) => `${data.sides[side]} ${percent(share)}`).join(", ")}` });
    });
    const made = element("div", "histogram", ...bins);
    made.dataset.top = `${percent(top)} of rows`;
    return made;
  }

  function trends(trend) {
    if (!trend) return [quiet(data.axes.some(Boolean) ? "No trend is kept for these rows." : "There is no trend, as there are no earlier windows to draw.")];
    const axis = data.axes[trend.axis];
    const lines = [trend.mean, trend.gaps, ...trend.shares.map(([, line]) => line)].filter(Boolean);
    if (lines.length && lines.every((line) => line.filter((value) => value !== null).length < 2)) return [quiet("There is no trend, as no other window has enough such rows.")];
    const split = (line) => ({
      series: { reference: [...line.slice(0, -1), null], current: line.map((value, at) => (at === line.length - 1 ? value : null)) },
      names: { reference: "other windows", current: axis.x_labels.at(-1) },
    });
    const shapes = [
      trend.mean && ["Its mean, over time", split(trend.mean), "The lowest and the highest 1% of values are clipped."],
      trend.shares.length && ["Its commonest values, over time", { series: Object.fromEntries(trend.shares.map(([label, line]) => [` ${label}`, line])), percent: true }],
      trend.gaps && ["Its gaps, over time", { ...split(trend.gaps), percent: true }],
    ];
    const basis = trend.axis && data.axes[0] ? "Only the windows of the reference and of this run are drawn." : "";
    return shapes.filter(Boolean).map(([title, shape, caption = ""]) => {
      const box = element("div", "chart");
      charts.curve(box, { ...axis, ...shape });
      return figure(title, box, element("figcaption", "", `${caption} ${basis}`));
    });
  }

  function draw() {
    const [column, place] = [data.columns[columns.selectedIndex], subsets.selectedIndex];
    const sides = HUES.map((hue, side) => {
      // A fault that is new has no reference rows, and is best seen against all of them.
      const own = data.subsets[place].rows[side] ? place : 0;
      const [size, counts] = [data.subsets[own].rows[side], column.subsets[own].counts[side]];
      return { size, isWidened: own !== place, gaps: counts.at(-1), shares: counts.map((count) => count / (size || 1)) };
    });
    const names = sides.map((side, at) => `${data.sides[at]}: ${side.isWidened ? "none, so all " : ""}${counted(side.size, "row")}`);
    const gaps = sides.map((side, at) => `${counted(side.gaps, `${data.sides[at]} row`)} (${percent(side.shares.at(-1))})`);
    const shape = column.note ? quiet(column.note) : column.edges ? histogram(column.edges, sides) : bars(column.labels, sides);
    const title = column.name + (column.unit ? `, as ${column.unit}` : "");
    const missing = element("figcaption", "", `Missing in ${gaps.join(" and in ")}.`);
    panel.replaceChildren(figure(title, legend(names, HUES), shape, missing), ...trends(column.subsets[place].trend));
    rows.forEach((row, at) => (row.ariaCurrent = at === columns.selectedIndex ? "true" : null));
  }

  function show(column, subset) {
    [columns.selectedIndex, subsets.selectedIndex] = [column, subset];
    draw();
    report.reveal(document.getElementById("columns"));
  }

  const search = Object.assign(element("input"), { type: "search", placeholder: "Find a column", ariaLabel: "Find a column" });
  const isFound = (at) => data.columns[at].name.toLowerCase().includes(search.value.trim().toLowerCase());
  search.addEventListener("input", () => rows.forEach((row, at) => (row.hidden = !isFound(at))));
  rows.forEach((row, at) => row.cells[0].replaceChildren(report.button(data.columns[at].name, () => show(at, subsets.selectedIndex))));
  data.subsets.forEach(({ finding, column }, at) => finding && report.addAction(finding, "Look up a column in these rows", () => show(Math.max(0, data.columns.findIndex(({ name }) => name === column)), at)));
  subsetLabel.hidden = data.subsets.length < 2;
  columns.selectedIndex = Math.max(0, data.columns.findIndex((column) => !column.note));
  document.getElementById("lookup").append(element("div", "controls", columnLabel, subsetLabel), panel, element("div", "controls", search));
  draw();
})();
