// Run by tests/_report/test_live_model.py, or with `node --test tests/_report/page/*.test.mjs`.

import assert from "node:assert/strict";
import { test } from "node:test";

import { pathThrough, placeOn } from "../../../gpattr/_report/page/drawing.mjs";
import { dataTerms, inverseCholesky, unpack } from "../../../gpattr/_report/page/factor.mjs";
import { agrees } from "../../../gpattr/_report/page/forecast.mjs";
import { estimateText } from "../../../gpattr/_report/page/format.mjs";
import { Territory } from "../../../gpattr/_report/page/territory.mjs";
import { stepsOf } from "../../../gpattr/_report/page/waterfall.mjs";

test("a number ends at the second digit of its std", () => {
  assert.equal(estimateText(51.234, 35.01, 67.77), "51.2 (35.0 to 67.8)");
  assert.equal(estimateText(4494.4, 2000, 7060), "4500 (2000 to 7100)");
  assert.equal(estimateText(-0.001, -0.5, 0.5), "0.00 (-0.50 to 0.50)");
  assert.equal(estimateText(1.23456e-9, 1.2e-9, 1.3e-9), "1.235e-9 (1.200e-9 to 1.300e-9)");
  assert.equal(estimateText(2 / 3), "0.6667");
});

test("a factor gives the quadratic form of the inverse", () => {
  // The inverse of this matrix is [[3, 2, 1], [2, 4, 2], [1, 2, 3]] / 4.
  const matrix = [[2, -1, 0], [-1, 2, -1], [0, -1, 2]];
  const rows = inverseCholesky((i) => Float64Array.from(matrix[i]), 3);
  const phi = Float64Array.from([1, 0, 0, 0, 1, 0, 1, 1, 1, 1, 0, -1, 0, 0, 2]);
  const found = [...dataTerms(rows, [1, 1, 1], phi, 3)].map((value) => Number(value.toFixed(12)));
  assert.deepEqual(found, [0.75, 1, 5, 1, 3]);
  const full = unpack(Float64Array.from([1, 2, 3, 4]), 2, false);
  assert.deepEqual([...dataTerms(full, [1, -1], Float64Array.from([1, 1]), 2)], [9 - 49]);
});

test("the page's own check allows a hundredth of a std", () => {
  const expected = [[10], [6], [14]];
  assert.ok(agrees([[10.019, 6, 14]], expected, 1));
  for (const found of [[10.021, 6, 14], [10, 6, 14.03], [NaN, 6, 14]]) assert.ok(!agrees([found], expected, 1));
});

test("settings are outside the data beyond a range, and off the rows' diagonal", () => {
  const number = { labels: [], low: 0, high: 10 };
  const rows = Array.from({ length: 11 }, (_, i) => [i, i, i < 5 ? 0 : 1]);
  const territory = new Territory([number, number, { labels: ["a", "b"], low: 0, high: 1 }], [...rows, [3, null, 0]]);
  assert.ok(!territory.isOutside([2.5, 2.5, 0]));
  assert.ok(territory.isOutside([9, 1, 1]) && territory.isOutside([9, 9, 0]));
  assert.deepEqual(territory.beyond([10.1, 10, 1]), [0]);
  assert.ok(!new Territory([number], []).isOutside([4]));
});

test("a waterfall's steps fall in size and follow each other", () => {
  const steps = stepsOf(10, [[1, 0, 2], [-4, -5, -3], [2, 1, 3]]);
  assert.deepEqual(steps.map(({ input, start }) => [input, start]), [[1, 10], [2, 6], [0, 8]]);
});

test("a curve breaks where it leaves the data", () => {
  assert.equal(pathThrough([0, 1, 2, 3], [5, 6, 7, 8], [true, true, false, true]), "M0 5L1 6M2 7M3 8");
  assert.equal(placeOn([10, 20], 12.5), 25);
});
