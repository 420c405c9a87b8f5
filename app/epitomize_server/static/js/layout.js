// Places points in a plane so that the picture holds still from one update to the next.
//
// Principal axes flip, and trade places when two are about as long. So the server gives a few more than two, and the
// plane among them is the one that best repeats the last picture (orthogonal Procrustes on the points in both). That
// is also a step of subspace iteration, so the plane drifts towards the two longest axes without ever spinning.

export const COMPONENTS = 5;
const FEWEST_SHARED = 6;

export const sum = (values) => values.reduce((total, value) => total + value, 0);
const inner = (one, other) => sum(one.map((value, at) => value * other[at]));

/** Give each point `x` and `y`, near to where `earlier` (by index) had them, and return the plane's two axes. */
export function place(points, earlier) {
  const shared = points.filter((point) => earlier.has(point.index));
  const fitted = shared.length >= FEWEST_SHARED && fit(shared, earlier);
  const axes = fitted || [0, 1].map((axis) => Array.from({ length: COMPONENTS }, (_, each) => Number(each === axis)));
  for (const point of points) [point.x, point.y] = axes.map((axis) => inner(axis, point.position));
  return axes;
}

/** The orthonormal factor C (CᵀC)^-½ of the cross-covariance C, or null if that is nearly flat. */
function fit(shared, earlier) {
  const [u, v] = ["x", "y"].map((side) => {
    const before = shared.map((point) => earlier.get(point.index)[side]);
    const mean = sum(before) / before.length;
    const centred = before.map((value) => value - mean);
    const covariance = (axis) => inner(centred, shared.map((point) => point.position[axis]));
    return Array.from({ length: COMPONENTS }, (_, axis) => covariance(axis));
  });
  const norm = Math.hypot(...u, ...v);
  const [p, q] = [u, v].map((column) => column.map((value) => value / norm));
  const [a, b, c] = [inner(p, p), inner(p, q), inner(q, q)];
  const root = Math.sqrt(a * c - b * b);
  if (!(root > 1e-6)) return null;
  const divisor = root * Math.sqrt(a + c + 2 * root);
  const mix = (ofP, ofQ) => p.map((value, axis) => (ofP * value + ofQ * q[axis]) / divisor);
  return [mix(c + root, -b), mix(-b, a + root)];
}

/** The box to show: the last one while it still suits the points, so that one newcomer does not move all the rest. */
export function frame(points, last) {
  const sides = ["x", "y"].map((side) => {
    const values = points.map((point) => point[side]);
    return [Math.min(...values), Math.max(...values)];
  });
  const holds = last && sides.every(([low, high], side) => low >= last[side][0] && high <= last[side][1]);
  const fills = last && sides.every(([low, high], side) => high - low >= 0.8 * (last[side][1] - last[side][0]));
  return holds && fills ? last : sides.map(([low, high]) => [low - 0.03 * (high - low), high + 0.03 * (high - low)]);
}
