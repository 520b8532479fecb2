// Energy against a request's length, or against load. With `logarithmic`, both axes are.
function curve(figure) {
  const {data, svg} = figure, place = data.logarithmic ? Math.log10 : value => value;
  const points = data.points.filter(p => p.x > 0 && p.energy_j > 0).sort((a, b) => a.x - b.x);
  const range = values => {
    const least = place(Math.min(...values.filter(value => value > 0))), most = place(Math.max(...values));
    return data.logarithmic ? [least - 0.15, most + 0.15] : [0, 1.08 * most];
  };
  const decades = ({from, to}) => (to - from > 2.5 ? [1] : [1, 2, 5])
    .flatMap(times => Array.from({length: 30}, (_, i) => times * 10 ** (i - 12))).filter(value => place(value) >= from && place(value) <= to);
  return () => {
    const width = figure.clear(320);
    if (points.length === 0) return;
    const x = scale(range(points.map(p => p.x)), [64, width - 4]), y = scale(range(points.flatMap(p => [p.low_j, p.energy_j, p.high_j])), [276, 8]);
    if (!data.logarithmic) figure.axes(x, y, "", "J");
    for (const value of data.logarithmic ? decades(x) : []) {
      shape(svg, "line", {x1: x(place(value)), x2: x(place(value)), y1: y.end, y2: y.start, class: "grid"});
      shape(svg, "text", {x: x(place(value)), y: y.start + 16, "text-anchor": "middle", class: "faint"}, amount(value, "").replace(" ", ""));
    }
    for (const value of data.logarithmic ? decades(y) : []) {
      shape(svg, "line", {x1: x.start, x2: x.end, y1: y(place(value)), y2: y(place(value)), class: "grid"});
      shape(svg, "text", {x: x.start - 6, y: y(place(value)) + 4, "text-anchor": "end", class: "faint"}, amount(value, "J"));
    }
    shape(svg, "text", {x: (x.start + x.end) / 2, y: 312, "text-anchor": "middle"}, data.across);
    const across = p => x(place(p.x)), up = joules => y(joules > 0 ? place(joules) : y.from);
    for (const line of new Set(points.map(p => p.line))) {
      shape(svg, "path", {class: "power", d: "M" + points.filter(p => p.line === line).map(p => `${across(p)} ${up(p.energy_j)}`).join("L")});
    }
    for (const p of points) {
      shape(svg, "path", {class: "range", d: `M${across(p)} ${up(p.low_j)}V${up(p.high_j)}`});
      const dot = shape(svg, "circle", {cx: across(p), cy: up(p.energy_j), r: 4.5, class: p.hollow ? "hollow" : "dot"});
      shape(dot, "title", {}, `${p.label}: ${amount(p.energy_j, "J")}`);
    }
  };
}
