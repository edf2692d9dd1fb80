"use strict";
// Draws the charts, and shows the rows behind a figure. Users' text goes only into text nodes.
const BLUE = "#1659b5", RED = "#c5221f", PAGE_ROWS = 100;
const byId = (id) => document.getElementById(id), percent = (share) => `${+(100 * share).toFixed(1)}%`;
const words = JSON.parse(byId("words").textContent);
const say = (key, value) => words[key].replace("{0}", value.toLocaleString());

function element(name, ...children) {
  const node = document.createElement(name);
  node.append(...children);
  return node;
}

// A row's tag is a number, or that with the span of the text that says it.
let held;
const numberOf = (tag) => tag[0] ?? tag;

function showRows(title, wanted) {
  if (!byId("rows") || !wanted) return;
  held ??= JSON.parse(byId("rows").textContent);
  const found = held.rows.filter((row) => wanted.every((number) => row[3].some((tag) => numberOf(tag) === number)));
  byId("about").replaceChildren(element("strong", title), element("br"), element("small", say(held.is_whole ? "found" : "found_sample", found.length)));
  byId("list").replaceChildren();
  (byId("more").onclick = () => {
    const count = byId("list").children.length;
    byId("list").append(...found.slice(count, count + PAGE_ROWS).map((row) => shownRow(row, wanted)));
    byId("more").hidden = count + PAGE_ROWS >= found.length;
  })();
  byId("dialog").showModal();
  byId("dialog").scrollTop = 0;
}

function shownRow([text, number, stars, tags], wanted) {
  const characters = Array.from(text), item = element("li");
  let done = 0;
  for (const [, start, end] of tags.filter((tag) => wanted.includes(tag[0])).sort((first, second) => first[1] - second[1])) {
    if (start >= done) item.append(characters.slice(done, start).join(""), element("mark", characters.slice(start, (done = end)).join("")));
  }
  const about = [say("row", number), stars === null ? "" : `${stars}★`, ...tags.map((tag) => held.names[numberOf(tag)])];
  item.append(characters.slice(done).join(""), element("small", [...new Set(about)].filter((name) => name && name !== String(stars)).join(" · ")));
  return item;
}

addEventListener("click", ({ target }) => {
  const button = target.closest("[data-rows]");
  if (button) showRows(button.title, JSON.parse(button.dataset.rows));
  else if (target === byId("dialog")) target.close();
});

// A point has a `name`, a `share`, perhaps a `low` and a `high`, and the tags of its `rows`.
const described = ({ name, share, low, high, change }) => [`${name}: ${percent(share)}`, low == null ? "" : `(${percent(low)} – ${percent(high)})`, change].filter(Boolean).join(" ");
const shares = { type: "value", axisLabel: { formatter: percent } };

function bars(points) {
  const ranges = points.flatMap(({ low, high }, place) => (low == null || low === high ? [] : [[{ coord: [low, place] }, { coord: [high, place] }]]));
  return {
    xAxis: { ...shares, splitNumber: 4, max: ({ max }) => Math.ceil(10 * Math.max(max, ...points.map(({ high }) => high ?? 0))) / 10 },
    yAxis: { type: "category", inverse: true, data: points.map(({ name }) => name), axisLabel: { width: 110, overflow: "truncate", interval: 0 } },
    series: [{ type: "bar", color: BLUE, data: points.map(({ share }) => share), markLine: { data: ranges, silent: true, symbol: "none", lineStyle: { color: "#202124", type: "solid" } } }],
  };
}

function line(points) {
  const band = { type: "line", stack: "interval", symbol: "none", silent: true, lineStyle: { opacity: 0 } };
  const data = points.map(({ share, change, partial }) => (change ? { value: share, symbol: "diamond", symbolSize: 12, itemStyle: { color: RED } }
    : { value: share, symbol: partial ? "emptyCircle" : "circle" }));
  // A period of very few rows has an interval that would flatten all the rest.
  const highs = points.map(({ high }) => high).sort((first, second) => first - second);
  const top = Math.max(highs[Math.floor(0.75 * highs.length)], ...points.map(({ share }) => share), 0.01), step = top > 0.1 ? 10 : 50;
  return {
    xAxis: { type: "category", data: points.map(({ name }) => name), axisLabel: { fontSize: 10, hideOverlap: true } },
    yAxis: { ...shares, max: Math.ceil(step * top) / step, interval: Math.ceil(step * top) / step / 2 },
    series: [
      { ...band, data: points.map(({ low }) => low) },
      { ...band, data: points.map(({ low, high }) => high - low), areaStyle: { color: BLUE, opacity: 0.13 } },
      { type: "line", color: BLUE, data, showAllSymbol: true, symbolSize: points.length > 30 ? 2 : 4, lineStyle: { width: 1.5 } },
    ],
  };
}

function draw(node) {
  const { kind, points } = JSON.parse(node.dataset.chart), chart = echarts.init(node, null, { renderer: "svg" });
  const tooltip = { trigger: "axis", confine: true, formatter: ([{ dataIndex }]) => element("span", described(points[dataIndex])) };
  chart.setOption({ animation: false, grid: { left: 8, right: 20, top: 10, bottom: 26 }, tooltip, ...{ bars, line }[kind](points) });
  chart.getZr().on("click", ({ offsetX, offsetY }) => {
    const point = points[chart.convertFromPixel("grid", [offsetX, offsetY])[kind === "bars" ? 1 : 0]];
    if (point) showRows(`${node.ariaLabel} · ${point.name}`, point.rows);
  });
  // Paper has another width than the window, and no script runs once it is laid out. So there the picture is scaled.
  const fit = () => node.querySelector("svg").setAttribute("viewBox", `0 0 ${chart.getWidth()} ${chart.getHeight()}`);
  new ResizeObserver(() => { chart.resize(); fit(); }).observe(node);
  fit();
}

document.querySelectorAll(".chart").forEach(draw);
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((node) => { node.open = true; }));

byId("accept")?.addEventListener("click", ({ target }) => {
  const table = `\ufeff${target.dataset.table}${[...document.querySelectorAll("#aliases :checked")].map(({ value }) => value).join("")}`;
  Object.assign(element("a"), { download: "aliases.csv", href: URL.createObjectURL(new Blob([table], { type: "text/csv" })) }).click();
});
