// Where each move leads. Back retraces the reviewer's steps, which pass over answered rows.

import { isOpen } from "./answers.js";
import { groupOf, rowCount, sheet } from "./sheet.js";

const behind = [];
const ahead = [];
let here = 0;

export const currentRow = () => here;

function firstFrom(start, test) {
  let row = start;
  while (row < rowCount && !test(row)) row++;
  return Math.min(row, rowCount);
}

export function start() {
  behind.length = ahead.length = 0;
  here = firstFrom(0, isOpen);
}

function stepTo(row) {
  if (row !== here) behind.push(here);
  here = row;
}

export function jumpTo(row) {
  ahead.length = 0;
  stepTo(row);
}

export function back() {
  if (here === 0 && !behind.length) return;
  ahead.push(here);
  here = behind.pop() ?? here - 1;
}

export function forward() {
  stepTo(ahead.pop() ?? Math.min(here + 1, rowCount));
}

// A record's search is shown even where it is optional, so that its end is noticed.
export function onward() {
  const isOptionalStop = (row) =>
    sheet.asks[row] === "optional" &&
    (groupOf[row] === groupOf[here] || groupOf[row].rows.length === 1);
  stepTo(ahead.pop() ?? firstFrom(here + 1, (row) => isOpen(row) || isOptionalStop(row)));
}

// From the finish, this goes on after the row that was seen last.
export function seek(test) {
  const after = firstFrom((here === rowCount ? (behind.at(-1) ?? -1) : here) + 1, test);
  const row = after < rowCount ? after : firstFrom(0, test);
  if (row < rowCount) jumpTo(row);
}
