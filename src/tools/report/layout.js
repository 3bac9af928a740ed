// A layered drawing of a graph whose nodes come after those that they read from. Its time is linear in the nodes and
// edges but for sorting: an edge that skips many ranks runs down a lane at the side, and takes no place in them.
"use strict";

const BOX = { width: 168, height: 38, gap: 18, pitch: 58, lane: 9 };
const LONGEST_THREADED_EDGE = 12;
const SWEEPS = 6;

// Each node lies just below the lowest of its sources, and a source of nothing just above its first reader.
function assignRanks(nodes) {
  const ranks = [];
  for (const node of nodes) ranks.push(node.from.reduce((rank, source) => Math.max(rank, ranks[source] + 1), 0));
  const firstReader = nodes.map(() => Infinity);
  for (let index = nodes.length - 1; index >= 0; --index) {
    if (nodes[index].from.length === 0 && firstReader[index] < Infinity) ranks[index] = firstReader[index] - 1;
    for (const source of nodes[index].from) firstReader[source] = Math.min(firstReader[source], ranks[index]);
  }
  return ranks;
}

// Moves the cells of a row as near to their goals as they can be without overlapping, by pooling those that would.
function pack(row) {
  const pools = [];
  let offset = 0;
  row.forEach((cell, index) => {
    if (index > 0) offset += (row[index - 1].width + cell.width) / 2 + BOX.gap;
    cell.offset = offset;
    let pool = { start: index, weight: cell.weight, sum: cell.weight * (cell.goal - offset) };
    while (pools.length > 0 && pools.at(-1).sum / pools.at(-1).weight > pool.sum / pool.weight) {
      const before = pools.pop();
      pool = { start: before.start, weight: before.weight + pool.weight, sum: before.sum + pool.sum };
    }
    pools.push(pool);
  });
  pools.forEach((pool, index) => {
    for (const cell of row.slice(pool.start, pools[index + 1]?.start)) cell.x = pool.sum / pool.weight + cell.offset;
  });
}

// Draws each cell towards the mean of its neighbours on one side. Operators pull harder than passing edges.
function sweep(rows, side, maySort) {
  for (const row of rows) {
    for (const cell of row) {
      const weight = cell[side].reduce((sum, other) => sum + other.weight, 0);
      cell.goal = weight > 0 ? cell[side].reduce((sum, other) => sum + other.weight * other.x, 0) / weight : cell.x;
    }
    if (maySort) row.sort((a, b) => a.goal - b.goal);
    pack(row);
  }
}

// Returns the size, the centre of each node, and the points of each edge.
function layOut(nodes) {
  const ranks = assignRanks(nodes);
  const rows = Array.from({ length: ranks.reduce((a, b) => Math.max(a, b), 0) + 1 }, () => []);
  const addCell = (rank, width, weight) => {
    const cell = { rank, width, weight, x: 0, y: rank * BOX.pitch + BOX.pitch * 0.6, above: [], below: [] };
    rows[rank].push(cell);
    return cell;
  };
  const cells = ranks.map((rank) => addCell(rank, BOX.width, 50));
  const edges = [];
  nodes.forEach((node, to) => {
    for (const from of node.from) {
      const edge = { from, to, points: [cells[from]], isLong: ranks[to] - ranks[from] > LONGEST_THREADED_EDGE };
      for (let rank = ranks[from] + 1; !edge.isLong && rank < ranks[to]; ++rank) edge.points.push(addCell(rank, 0, 1));
      edge.points.push(cells[to]);
      for (let index = 1; !edge.isLong && index < edge.points.length; ++index) {
        edge.points[index].above.push(edge.points[index - 1]);
        edge.points[index - 1].below.push(edge.points[index]);
      }
      edges.push(edge);
    }
  });
  for (let round = 0; round < SWEEPS; ++round) {
    sweep(rows, "above", true);
    sweep([...rows].reverse(), "below", round < SWEEPS - 2);
  }
  sweep(rows, "above", false);
  // Lopsided blocks would make a long graph drift sideways, so each node that has a row to itself returns to the middle.
  let drift = 0;
  for (const row of rows) {
    if (row.length === 1) drift = row[0].x;
    for (const cell of row) cell.x -= drift;
  }

  const all = rows.flat();
  const left = all.reduce((least, cell) => Math.min(least, cell.x - cell.width / 2), Infinity) - BOX.gap;
  for (const cell of all) cell.x -= left;
  const right = all.reduce((most, cell) => Math.max(most, cell.x + cell.width / 2), 0) + BOX.gap;
  // The long edges of one source share a lane, which is free again below the last of them.
  const lastRank = new Map();
  const long = edges.filter((edge) => edge.isLong).sort((a, b) => ranks[a.from] - ranks[b.from]);
  for (const edge of long) lastRank.set(edge.from, Math.max(lastRank.get(edge.from) ?? 0, ranks[edge.to]));
  const busyUntil = [];
  const laneOf = new Map();
  for (const [from, last] of lastRank) {
    const free = busyUntil.findIndex((rank) => rank <= ranks[from]);
    laneOf.set(from, free < 0 ? busyUntil.length : free);
    busyUntil[laneOf.get(from)] = last;
  }
  for (const edge of long) edge.lane = right + laneOf.get(edge.from) * BOX.lane;
  return { width: right + busyUntil.length * BOX.lane + 4, height: (rows.length + 0.2) * BOX.pitch, cells, edges };
}

function edgePath(edge) {
  const half = BOX.height / 2;
  const [first, last] = [edge.points[0], edge.points.at(-1)];
  let path = `M${first.x},${first.y + half}`;
  if (edge.isLong) {
    const bend = (BOX.pitch - BOX.height) / 2;
    return `${path}v${bend}H${edge.lane}V${last.y - half - bend}H${last.x}v${bend}`;
  }
  edge.points.slice(1).forEach((point, index) => {
    const before = edge.points[index];
    const middle = (before.y + point.y) / 2;
    path += `C${before.x},${middle} ${point.x},${middle} ${point.x},${point.y - half}`;
    if (point !== last) path += `v${BOX.height}`;
  });
  return path;
}
