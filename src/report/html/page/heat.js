// Nodes by time (power), or nodes and ranks by phase (energy or time against the column's mean).

function blend(colours, share) {
  const place = Math.min(Math.max(share, 0), 1) * (colours.length - 1), i = Math.min(Math.floor(place), colours.length - 2);
  return `rgb(${colours[i].map((part, k) => Math.round(part + (place - i) * (colours[i + 1][k] - part)))})`;
}

function heat(figure) {
  const {data, svg} = figure, byPhase = Boolean(data.columns), LEVELS = 40;
  const colours = byPhase ? [[25, 95, 180], [232, 232, 228], [190, 55, 25]] : [[45, 25, 95], [30, 130, 150], [120, 200, 90], [250, 230, 60]];
  const means = data.values[0].map((_, column) => {
    const known = data.values.map(row => row[column]).filter(value => value !== null);
    return known.reduce((sum, value) => sum + value, 0) / known.length;
  });
  const shown = data.values.map(row => row.map((value, column) => value === null || !byPhase ? value : value / means[column] - 1 || 0));
  const known = shown.flat().filter(value => value !== null);
  const least = known.reduce((a, b) => Math.min(a, b), Infinity), most = known.reduce((a, b) => Math.max(a, b), -Infinity);
  // A narrower scale would paint differences that calibration alone can make.
  const reach = Math.max(most, -least, 0.1), range = byPhase ? [-reach, reach] : [Math.min(least, 0.8 * most), most];
  const told = value => byPhase ? `${value > 0 ? "+" : ""}${(100 * value).toFixed(0)}%` : amount(value, "W", 3);
  const level = value => value === null ? null : Math.round(LEVELS * (value - range[0]) / (range[1] - range[0] || 1));

  return () => {
    const rowHeight = Math.min(Math.max(Math.floor(512 / data.rows.length), 2), 22), top = 28, bottom = top + rowHeight * data.rows.length;
    const slanted = byPhase && data.columns.some(name => LETTER_WIDTH * name.length > (figure.element.clientWidth - 110) / means.length);
    const width = figure.clear(bottom + (slanted ? 84 : 22));
    const left = Math.min(LETTER_WIDTH * Math.max(...data.rows.map(name => name.length)) + 8, width / 4), x = scale([0, means.length], [left, width - 4]);
    shown.forEach((row, r) => {
      for (let first = 0, end = 1; first < row.length; first = end++) {
        while (!byPhase && end < row.length && level(row[end]) === level(row[first])) end++;
        if (row[first] === null) continue;
        shape(svg, "rect", {x: x(first), y: top + rowHeight * r, width: x(end) - x(first) - (byPhase ? 2 : 0), height: rowHeight - (rowHeight > 8 ? 1 : 0),
          fill: blend(colours, level(row[first]) / LEVELS), "shape-rendering": "crispEdges"});
      }
      if (r % Math.ceil(16 / rowHeight) === 0) shape(svg, "text", {x: 0, y: top + rowHeight * (r + 0.5) + 4, class: "faint"}, fitted(data.rows[r], left));
    });
    if (!byPhase) figure.xAxis(scale([0, data.seconds], [x.start, x.end]), bottom, bottom, "s");
    data.columns?.forEach((name, column) => shape(svg, "text",
      {transform: `translate(${x(column + 0.5)} ${bottom + 14}) rotate(${slanted ? -40 : 0})`, "text-anchor": slanted ? "end" : "middle", class: "faint"},
      slanted ? fitted(name, 105) : name));
    for (let i = 0; i <= LEVELS; i++) shape(svg, "rect", {x: 64 + 3 * i, y: 5, width: 3.5, height: 11, fill: blend(colours, i / LEVELS)});
    shape(svg, "text", {x: 58, y: 15, "text-anchor": "end"}, told(range[0]));
    shape(svg, "text", {x: 74 + 3 * LEVELS, y: 15}, told(range[1]));
    svg.onpointermove = svg.onpointerdown = event => {
      const [px, py] = figure.pointer(event), r = Math.floor((py - top) / rowHeight), column = Math.floor(x.at(px)), value = shown[r]?.[column] ?? null;
      figure.say(value === null ? "" : byPhase ? `${data.rows[r]}, ${data.columns[column]}: ${amount(data.values[r][column], data.unit ?? "J")} (${told(value)})`
        : `${data.rows[r]} at ${amount(data.seconds * (column + 0.5) / means.length, "s", 3)}: ${told(value)}`);
    };
  };
}
