// Draws each element of the class "chart" from the shape in its data-shape. Data reaches the page as text nodes only.
const charts = (() => {
  const DAY = 86400;
  const SIDES = { reference: "reference", real: "reference", current: "current", synthetic: "current" };

  function element(tag, className, ...children) {
    const made = Object.assign(document.createElement(tag), className ? { className } : {});
    made.append(...children);
    return made;
  }

  function number(value, digits = 4) {
    const size = Math.abs(value);
    const notation = size >= 1e15 || (size && size < 1e-4) ? "scientific" : "standard";
    const precision = size >= 10 ** digits && size < 1e15 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits };
    return (value + 0).toLocaleString("en", { notation, ...precision });
  }

  const percent = (share) => `${number(100 * share, 3)}%`;
  const stamp = (seconds) => new Date(1000 * seconds).toISOString().slice(0, 16).replace("T", " ");

  function hues(names) {
    let others = 0;
    return names.map((name) => SIDES[name] ?? `other-${others++ % 5}`);
  }

  // A canvas cannot read the style sheet's variables.
  function colour(name, opacity = 1) {
    const probe = document.body.appendChild(element("span"));
    probe.style.color = `var(--${name})`;
    const channels = getComputedStyle(probe).color.match(/[\d.]+/g).slice(0, 3);
    probe.remove();
    return `rgba(${channels},${opacity})`;
  }

  function legend(names, ownHues = hues(names)) {
    return element("div", "legend", ...names.map((name, at) => element("span", ownHues[at], name)));
  }

  // A chart is built when it first has a width, as one in a folded section has none, and anew when that or the theme changes.
  const builders = new WeakMap();
  const sizes = new ResizeObserver((entries) => requestAnimationFrame(() => entries.forEach(({ target }) => build(target))));

  function build(box) {
    const own = builders.get(box);
    if (!box.clientWidth || own.width === box.clientWidth) return;
    own.plots.forEach((plot) => plot.destroy());
    own.width = box.clientWidth;
    own.live.replaceChildren();
    own.plots = own.make(own.live, own.width);
    box.classList.add("drawn");
  }

  function mount(box, make) {
    builders.set(box, { make, plots: [], live: box.appendChild(element("div", "live")) });
    sizes.observe(box);
    build(box);
  }

  function repaint() {
    for (const box of document.querySelectorAll(".chart.drawn")) {
      builders.get(box).width = 0;
      build(box);
    }
  }

  function axis(label, values, more = {}) {
    const font = "12px system-ui, sans-serif";
    const line = { stroke: colour("line"), width: 1 };
    return { stroke: colour("quiet"), grid: line, ticks: { ...line, size: 4 }, font, labelFont: font, labelSize: 18, label: label || null, values, ...more };
  }

  const labelled = (format) => (plot, ticks) => ticks.map((tick) => (tick === null ? "" : format(tick)));
  const fitted = (plot, labels) => 16 + 7 * Math.max(2, ...(labels ?? []).map((label) => label.length));

  function upToAll(plot, least, most) {
    const [low, high] = uPlot.rangeNum(least, most || 0.01, 0.1, true);
    return [low, most <= 1 ? Math.min(high, 1) : high];
  }

  function dates(plot, ticks, index, space, step) {
    const parts = step >= 28 * DAY ? { month: "short", year: "numeric" } : { day: "numeric", month: "short" };
    const day = (tick) => new Date(1000 * tick).toLocaleDateString("en-GB", { ...parts, timeZone: "UTC" });
    return ticks.map((tick) => (tick % DAY ? stamp(tick).slice(11) : day(tick)));
  }

  function markLine(plot, shape) {
    const { ctx, bbox } = plot;
    const x = plot.valToPos(shape.mark, "x", true);
    if (x < bbox.left || x > bbox.left + bbox.width) return;
    ctx.save();
    ctx.strokeStyle = ctx.fillStyle = colour("ink");
    ctx.lineWidth = devicePixelRatio;
    ctx.setLineDash([3 * devicePixelRatio, 3 * devicePixelRatio]);
    ctx.stroke(new Path2D(`M${x},${bbox.top - 4 * devicePixelRatio}V${bbox.top + bbox.height}`));
    ctx.font = `${12 * devicePixelRatio}px system-ui, sans-serif`;
    ctx.textAlign = x > bbox.left + bbox.width / 2 ? "right" : "left";
    ctx.textBaseline = "bottom";
    ctx.fillText(shape.mark_label ?? "", x, bbox.top - 5 * devicePixelRatio);
    ctx.restore();
  }

  function curve(box, shape) {
    const order = shape.x.map((x, at) => at).sort((a, b) => shape.x[a] - shape.x[b]);
    const sorted = (values) => order.map((at) => values[at]);
    const keys = Object.keys(shape.series);
    const names = keys.map((key) => shape.names?.[key] ?? key);
    const [xs, bands, format] = [sorted(shape.x), shape.bands?.length ? sorted(shape.bands) : [], shape.percent ? percent : number];
    const edges = bands.length ? [1, 0].map((end) => bands.map((band) => band?.[end] ?? null)) : [];
    const areCounts = !shape.percent && !shape.is_log && Object.values(shape.series).flat().every((value) => value % 1 === 0);
    const wholeSteps = Array.from({ length: 48 }, (_, at) => [1, 2, 5][at % 3] * 10 ** Math.floor(at / 3));
    const isDaily = xs.every((x, at) => !at || x - xs[at - 1] > 0.9 * DAY);
    const place = (at) => shape.x_labels?.[order[at]] ?? (shape.is_dated ? stamp(xs[at]).replace(" 00:00", "") : number(xs[at]));

    function reading(at) {
      const values = keys.map((key, line) => [names[line], shape.series[key][order[at]]]).filter(([, value]) => value !== null);
      const said = values.map(([name, value]) => (values.length > 1 ? `${name} ${format(value)}` : format(value)));
      const band = bands[at] && bands[at][0] !== null ? ` (expected ${bands[at].map((end) => format(end)).join(" to ")})` : "";
      return `${place(at)}: ${said.join(", ") || "not measured"}${band}`;
    }

    mount(box, (live, width) => {
      const readout = element("p", "readout", shape.is_dated ? "Point for a value. Drag to zoom, double-click to go back." : "");
      const lines = hues(keys).map((hue, line) => {
        const count = shape.series[keys[line]].filter((value) => value !== null).length;
        const points = { show: count <= 60, size: count === 1 ? 10 : 5, fill: colour(hue) };
        return { stroke: colour(hue), width: 2, points };
      });
      if (keys.length > 1 || bands.length) {
        live.append(legend([...names, ...(bands.length ? ["expected"] : [])], [...hues(keys), "band"]));
      }
      const options = {
        width,
        height: shape.x_axis ? 215 : 195,
        padding: [shape.mark_label ? 22 : 10, 26, 0, 0],
        legend: { show: false },
        cursor: { y: false, points: { show: false } },
        tzDate: (seconds) => uPlot.tzDate(new Date(1000 * seconds), "Etc/UTC"),
        scales: { x: { time: Boolean(shape.is_dated), ...(xs.length === 1 ? { range: [xs[0] - DAY, xs[0] + DAY] } : {}) }, y: shape.is_log ? { distr: 3 } : shape.percent ? { range: upToAll } : {} },
        axes: [
          axis(shape.x_axis, shape.is_dated ? dates : labelled((x) => number(x, 8)), {
            size: 26,
            space: 64,
            ...(shape.is_dated && isDaily ? { incrs: [1, 2, 3, 7, 15, 30, 60, 90, 180, 365, 730, 1825, 3650].map((days) => days * DAY) } : {}),
          }),
          axis(shape.y_axis?.length <= 26 && shape.y_axis, labelled((y) => (shape.percent ? percent(y) : number(y, 8))), { size: fitted, space: 28, ...(areCounts && !bands.length ? { incrs: wholeSteps } : {}), grid: { show: !shape.is_log, stroke: colour("line"), width: 1 } }),
        ],
        series: [{}, ...edges.map(() => ({ width: 0, points: { show: false } })), ...lines],
        bands: edges.length ? [{ series: [1, 2], fill: colour("band", 0.35) }] : [],
        hooks: {
          draw: shape.mark === null || shape.mark === undefined ? [] : [(plot) => markLine(plot, shape)],
          setCursor: [({ cursor }) => Number.isInteger(cursor.idx) && (readout.textContent = reading(cursor.idx))],
        },
      };
      const plot = new uPlot(options, [xs, ...edges, ...keys.map((key) => sorted(shape.series[key]))], live);
      live.append(readout);
      return [plot];
    });
  }

  function extent(values) {
    const [low, high] = [Math.min(...values), Math.max(...values)];
    const margin = (high - low) / 25 || 1;
    return [low - margin, high + margin];
  }

  function dots(plot, shape, keys, view) {
    const { ctx } = plot;
    const [allKeys, pixel] = [Object.keys(shape.groups), devicePixelRatio];
    const most = Math.max(...allKeys.map((key) => shape.groups[key].x.length));
    const spot = (points, at) => [plot.valToPos(points.x[at], "x", true), plot.valToPos(points.y[at], "y", true)];
    const disc = (points, at, radius) => {
      ctx.beginPath();
      ctx.arc(...spot(points, at), radius * pixel, 0, 2 * Math.PI);
    };
    ctx.save();
    for (const isLit of view.isLit ? [false, true] : [true]) {
      for (const key of keys) {
        const points = shape.groups[key];
        // A small group beside large ones is there to be seen.
        const isDense = most > 300 && points.x.length > most / 8;
        ctx.fillStyle = isLit ? colour(hues(allKeys)[allKeys.indexOf(key)], isDense && !view.isLit ? 0.5 : 0.85) : colour("band", 0.25);
        points.x.forEach((x, at) => {
          if (view.isLit && view.isLit(key, at) !== isLit) return;
          disc(points, at, isDense && !(view.isLit && isLit) ? 1.8 : 2.6);
          ctx.fill();
        });
      }
    }
    Object.assign(ctx, { font: `600 ${12 * pixel}px system-ui, sans-serif`, textAlign: "center", textBaseline: "middle", lineJoin: "round" });
    Object.assign(ctx, { fillStyle: colour("ink"), strokeStyle: colour("paper"), lineWidth: 4 * pixel });
    const taken = [];
    shape.marks?.labels.forEach((label, at) => {
      let [x, y] = spot(shape.marks, at);
      while (taken.some(([a, b]) => Math.abs(a - x) < 22 * pixel && Math.abs(b - y) < 12 * pixel)) y += 4 * pixel;
      taken.push([x, y]);
      ctx.strokeText(label, x, y);
      ctx.fillText(label, x, y);
    });
    if (keys.includes(view.picked?.key)) {
      disc(shape.groups[view.picked.key], view.picked.at, 6);
      Object.assign(ctx, { strokeStyle: colour("ink"), lineWidth: 2 * pixel }).stroke();
    }
    ctx.restore();
  }

  // `view` may have `isLit(group, place)`, the `picked` dot, and `onPoint(plot, groups, left, top)`. It gains `redraw()`.
  function scatter(box, shape, view = {}) {
    const keys = Object.keys(shape.groups);
    const every = [...Object.values(shape.groups), ...(shape.marks ? [shape.marks] : [])];
    const [x, y] = ["x", "y"].map((name) => extent(every.flatMap((points) => points[name])));
    const panels = shape.panels ? keys.map((key) => [key]) : [keys];
    mount(box, (live, width) => {
      const across = width >= 480 ? panels.length : 1;
      live.classList.add("panels");
      const plots = panels.map((own) => {
        const panel = live.appendChild(element("div", "", legend(own, own.map((key) => hues(keys)[keys.indexOf(key)]))));
        const ticks = labelled((tick) => number(tick, 8));
        const options = {
          width: Math.floor((width - 8 * (across - 1)) / across),
          height: shape.panels ? 270 : 340,
          padding: [6, shape.x_axis ? 16 : 6, shape.x_axis ? 0 : 6, shape.x_axis ? 0 : 6],
          legend: { show: false },
          cursor: { show: false },
          scales: { x: { time: false, range: x }, y: { range: y } },
          axes: shape.x_axis ? [axis(shape.x_axis, ticks, { size: 26 }), axis(shape.y_axis, ticks, { size: fitted })] : [{ show: false }, { show: false }],
          series: [{}, { paths: () => null, points: { show: false } }],
          hooks: { draw: [(plot) => dots(plot, shape, own, view)] },
        };
        const plot = new uPlot(options, [x, y], panel);
        for (const kind of view.onPoint ? ["pointermove", "pointerdown"] : []) {
          plot.over.addEventListener(kind, (event) => view.onPoint(plot, own, event.offsetX, event.offsetY));
        }
        return plot;
      });
      view.redraw = () => plots.forEach((plot) => plot.redraw());
      return plots;
    });
  }

  addEventListener("DOMContentLoaded", () => {
    for (const box of document.querySelectorAll(".chart[data-shape]")) {
      const shape = JSON.parse(box.dataset.shape);
      if (!builders.has(box)) (shape.groups ? scatter : curve)(box, shape);
    }
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", repaint);
    new MutationObserver(repaint).observe(document.documentElement, { attributeFilter: ["data-theme"] });
  });

  return { element, number, percent, legend, curve, scatter };
})();
