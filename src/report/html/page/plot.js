// Pictures with two axes: power over time, a step response, and a sweep's points.

// The steps within the view. Those narrower than `pixels` are merged, and keep their extremes.
function visibleSteps(series, x, pixels) {
  const steps = [];
  series.watts.forEach((watts, i) => {
    const from = Math.max(series.edges[i], x.from), to = Math.min(series.edges[i + 1], x.to);
    if (watts === null || to <= from) return;
    const step = {from, to, watts, low: series.low[i], high: series.high[i], raw: series.raw[i],
      most: series.most[i], least: series.least[i], merged: series.coarse};
    const last = steps.at(-1);
    if (!last || last.to < from || x(to) - x(last.from) > pixels) return steps.push(step);
    const share = (to - from) / (to - last.from);
    for (const key of ["watts", "low", "high", "raw"]) last[key] += share * (step[key] - last[key]);
    Object.assign(last, {to, merged: true, most: Math.max(last.most, step.most), least: Math.min(last.least, step.least)});
  });
  return steps;
}

function timeline(figure) {
  const {data, svg} = figure, ROW = 18, BOTTOM = 290;
  const whole = [data.series[0].edges[0], data.until ?? data.series[0].edges.at(-1)];
  const hint = data.isThinned ? "Short regions are merged, or deep ones left out; --from and --to give a closer look." : "";
  let series = data.series[0], view = whole, x, steps;

  function drawRegions() {
    const plain = new Set();
    for (const [start, length, row, name] of data.spans) {
      if (start > x.to || start + length < x.from) continue;
      const left = x(Math.max(start, x.from)), width = x(Math.min(start + length, x.to)) - left;
      const pixel = `${row} ${Math.round(left)}`;
      if (width < 1 && plain.has(pixel)) continue;
      plain.add(pixel);
      const box = regionBox(svg, data.names[name], {x: left, y: BOTTOM + 26 + ROW * row, width: Math.max(width, 0.6), height: ROW - 1});
      shape(box, "title", {}, `${data.names[name]}: ${amount(length, "s")}`);
    }
    data.rows.forEach((label, row) => shape(shape(svg, "text", {x: 0, y: BOTTOM + 38 + ROW * row, class: "faint"}, fitted(label, x.start)), "title", {}, label));
  }

  function draw() {
    const width = figure.clear(BOTTOM + 28 + ROW * data.rows.length);
    x = scale(view, [width > 700 && data.rows.some(label => label.length > 8) ? 112 : 60, width - 4]);
    steps = visibleSteps(series, x, 1.5);
    const peak = steps.reduce((most, step) => Math.max(most, step.most, step.raw), data.peak ?? 1e-3);
    // Work whose rhythm is a few pixels long would fill the picture with ink. Longer steps show its mean.
    const swings = steps.reduce((sum, step, i) => sum + Math.abs(step.watts - (steps[i - 1] ?? step).watts), 0) / peak;
    if (swings > (x.end - x.start) / 5) steps = visibleSteps(series, x, 10);
    const y = scale([0, 1.1 * peak], [BOTTOM, 28]);
    const at = watts => y(Math.min(Math.max(watts, 0), y.to));
    const stairs = key => steps.map((s, i) => `${steps[i - 1]?.to === s.from ? "L" : "M"}${x(s.from)} ${at(s[key])}H${x(s.to)}`).join("");
    const merged = steps.some(step => step.merged && step.most > Math.max(step.watts, step.raw) + peak / 50);
    figure.axes(x, y, "s", "W");
    shape(svg, "path", {class: "band", d: steps.map(s => `M${x(s.from)} ${at(s.low)}H${x(s.to)}V${at(s.high)}H${x(s.from)}Z`).join("")});
    for (const key of merged ? ["most", "least"] : []) shape(svg, "path", {class: "range", d: stairs(key)});
    shape(svg, "path", {class: "raw", d: stairs("raw")});
    shape(svg, "path", {class: "power", d: stairs("watts")});
    figure.legend([["power", data.simulated ? "estimate (simulated)" : "estimate"], ["band", "95% band"], ["raw", "readings"], ...(merged ? [["range", "extremes"]] : [])]);
    drawRegions();
    Object.assign(svg.dataset, {from: view[0], to: view[1], peak});
    figure.say(hint);
  }

  function show(from, to) {
    const all = whole[1] - whole[0], length = Math.min(Math.max(to - from, all / 1e5), all);
    const start = Math.min(Math.max((from + to - length) / 2, whole[0]), whole[1] - length);
    view = [start, start + length];
    draw();
  }
  const move = (left, right) => () => show(view[0] + left * (view[1] - view[0]), view[1] + right * (view[1] - view[0]));

  if (data.label) figure.tools.append(Object.assign(document.createElement("strong"), {textContent: data.label}));
  if (data.series.length > 1) {
    const choice = figure.tools.appendChild(Object.assign(document.createElement("select"), {ariaLabel: "What is shown"}));
    for (const one of data.series) choice.append(new Option(one.name));
    choice.onchange = () => { series = data.series[choice.selectedIndex]; draw(); };
  }
  figure.button("+", move(0.25, -0.25), "Zoom in");
  figure.button("−", move(-0.5, 0.5), "Zoom out");
  figure.button("←", move(-0.5, -0.5), "Earlier");
  figure.button("→", move(0.5, 0.5), "Later");
  figure.button("All", () => show(...whole));

  let anchor = null, selection;
  svg.onpointerdown = event => {
    [anchor] = figure.pointer(event);
    selection = shape(svg, "rect", {y: 28, height: BOTTOM - 28, class: "band"});
    svg.setPointerCapture(event.pointerId);
  };
  svg.onpointermove = event => {
    const [pixel] = figure.pointer(event), time = x.at(pixel), s = steps.find(step => step.from <= time && time <= step.to);
    figure.say(s ? `${amount(time, "s", 6)}: ${amount(s.watts, "W")} (${amount(s.low, "W")} to ${amount(s.high, "W")}); readings ${amount(s.raw, "W")}` : hint);
    if (anchor === null) return;
    selection.setAttribute("x", Math.min(anchor, pixel));
    selection.setAttribute("width", Math.abs(anchor - pixel));
  };
  svg.onpointerup = svg.onpointercancel = event => {
    const [pixel] = figure.pointer(event);
    selection?.remove();
    if (anchor !== null && event.type === "pointerup" && Math.abs(pixel - anchor) > 5) show(x.at(Math.min(anchor, pixel)), x.at(Math.max(anchor, pixel)));
    anchor = null;
  };
  return draw;
}

function step(figure) {
  const {data, svg} = figure;
  return () => {
    const width = figure.clear(300);
    const x = scale([data.fitted[0][0], data.fitted.at(-1)[0]], [40, width - 4]), y = scale([-0.15, 1.25], [276, 28]);
    figure.axes(x, y, "s", "");
    shape(svg, "path", {class: "raw", d: `M${x.start} ${y(0)}H${x(0)}V${y(1)}H${x.end}`});
    data.times.forEach((time, i) => {
      if (time >= x.from && time <= x.to) shape(svg, "circle", {cx: x(time), cy: y(Math.min(Math.max(+data.shares[i] || 0, y.from), y.to)), r: 2.5, class: "measured"});
    });
    shape(svg, "path", {class: "power", d: "M" + data.fitted.map(([time, share]) => `${x(time)} ${y(share ?? 0)}`).join("L")});
    figure.legend([["measured", "measured"], ["power", "fitted"], ["raw", "true step"]]);
    figure.say(data.times.length > 0 ? "Readings around the starts of work from rest, as shares of the step in power." : "No work started from rest, so only the fitted response is shown.");
  };
}

function pareto(figure) {
  const {svg} = figure;
  const points = figure.data.points.map(p => ({...p, slower: 100 * p.slowdown,
    times: [p.duration_low_s, p.duration_high_s].map(end => Math.max(100 * ((1 + p.slowdown) * (+end / p.duration_s || 1) - 1), 0)),
    joules: [p.low_j, p.high_j].map(end => +end || p.energy_j)}));
  const around = values => {
    const least = Math.min(...values), most = Math.max(...values), margin = 0.1 * (most - least) || 0.05 * most || 1;
    return [Math.max(least - margin, 0), most + margin];
  };
  return () => {
    const width = figure.clear(350);
    const x = scale(around(points.flatMap(p => p.times)), [64, width - 4]), y = scale(around(points.flatMap(p => p.joules)), [326, 8]);
    figure.axes(x, y, "%", "J");
    const front = points.filter(p => p.pareto).sort((a, b) => a.slower - b.slower);
    shape(svg, "path", {class: "power", d: front.map((p, i) => `${i ? "L" : "M"}${x(p.slower)} ${y(p.energy_j)}`).join("")});
    const labelled = [];
    for (const p of [...points].sort((a, b) => b.roles.length - a.roles.length)) {
      const cx = x(p.slower), cy = y(p.energy_j), label = p.label + (p.roles.length > 0 ? ` (${p.roles.join(", ")})` : "");
      shape(svg, "path", {class: "range", d: `M${x(p.times[0])} ${cy}H${x(p.times[1])}M${cx} ${y(p.joules[0])}V${y(p.joules[1])}`});
      const dot = shape(svg, "circle", {cx, cy, r: 4.5, class: p.roles.includes("best") ? "measured" : p.pareto ? "dot" : "hollow"});
      shape(dot, "title", {}, `${label}: ${amount(p.energy_j, "J")} in ${amount(p.duration_s, "s")}`);
      const text = fitted(label, width - 70), length = LETTER_WIDTH * text.length, left = Math.min(cx + 8, width - length);
      if (labelled.some(([l, r, top]) => left < r && l < left + length && Math.abs(top - cy) < 14)) continue;
      labelled.push([left, left + length, cy]);
      shape(svg, "text", {x: left, y: cy - 8}, text);
    }
  };
}
