function flame(figure) {
  const {data, svg} = figure, ROW = 22;
  const frames = [[0, data.total, 0, "all"], ...data.frames];
  const depth = Math.max(...frames.map(frame => frame[2]));
  let view = [0, data.total || 1];

  function draw() {
    const width = figure.clear(ROW * (depth + 1)), x = scale(view, [0, width]);
    for (const [start, joules, row, name] of frames) {
      const left = Math.max(x(start), 0), right = Math.min(x(start + joules), width);
      if (right - left < 0.5) continue;
      const box = regionBox(svg, name, {x: left, y: ROW * row, width: right - left, height: ROW - 1}, "region edged");
      const told = `${name}: ${amount(joules, "J")}, ${(100 * joules / data.total).toFixed(1)}%`;
      shape(box, "title", {}, told);
      box.onpointerenter = () => figure.say(told);
      box.onclick = () => { view = [start, start + joules]; draw(); };
    }
  }
  return draw;
}
