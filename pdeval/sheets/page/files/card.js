// Draws the *card*, which shows the current row: its question, and the fields of its records.
//
// A field's `value` is a text or, where two records differ, a list of *pieces* for each of them.
// Every second piece is a difference, and is marked. A `side` is one of the two records.

import { bottomInView, byId, element, formatNumber, setText } from "./dom.js";
import {
  bareId,
  drawOf,
  draws,
  isCandidate,
  isChoice,
  recordsOf,
  sheet,
  tableOf,
  tables,
  tablesToSearch,
} from "./sheet.js";

const NOUN = {
  pairs: "Pair",
  candidates: "Record",
  entities: sheet.isOfStudy ? "Question" : "Record",
  records: "Record",
  correspondences: "Correspondence",
  items: "Item",
}[sheet.kind];
const PARAGRAPH_LENGTH = 200;
// If fewer pixels of the fields are cut off than this, no line of text is hidden.
const NEGLIGIBLE_PIXELS = 12;

const isPair = (row) => recordsOf(row).length === 2;
export const piecesOf = (value, side) => (Array.isArray(value) ? value[side] : [value]);
const isOneSided = (value) => Array.isArray(value) && value.some((pieces) => !pieces.join(""));
export const describeRecord = (record) =>
  tableOf(record) ? `${bareId(record)} in ${tableOf(record)}` : record;

// Returns the labels of the two records: their tables if those differ, and otherwise A and B.
export function sidesOf(row) {
  const [a, b] = recordsOf(row).map(tableOf);
  return a && b && a !== b ? [a, b] : ["A", "B"];
}

export function markedText(pieces) {
  // A line break in a short value would push it out of line with the other record's.
  const lineBreak = pieces.join("").length > PARAGRAPH_LENGTH ? "↵\n" : "↵";
  const parts = pieces
    .map((piece) => piece.replace(/\r?\n|\r/g, lineBreak))
    .map((piece, index) => (index % 2 ? element("mark", "", piece) : piece));
  return element("bdi", "value", ...parts);
}

const valueLine = (side, pieces) =>
  element("dd", "", element("bdi", "side", side), " ", markedText(pieces));

// Builds a field with a line for each side that has a value, or with one line under `label`.
function field(name, value, label, sides) {
  let lines = [[label, [value]]];
  if (Array.isArray(value)) {
    lines = sides
      .map((side, index) => [isOneSided(value) ? `only ${side}` : side, value[index]])
      .filter(([, pieces]) => pieces.join(""));
  }
  const title = element("dt", "", element("bdi", "", name));
  const node = element("div", "field", title, ...lines.map((line) => valueLine(...line)));
  node.classList.toggle("long", [value].flat(2).join("").length > PARAGRAPH_LENGTH);
  node.classList.toggle("one-sided", isOneSided(value));
  return node;
}

function drawFields(row) {
  const values = sheet.values[row] ?? [];
  const sides = sidesOf(row);
  const labelOf = (index) => (isPair(row) && index < sheet.pairedCount ? "both" : "");
  // Fields that only one record has go last, so that the others keep their places from row to row.
  const shown = [...values.keys()]
    .filter((index) => values[index])
    .sort((i, j) => isOneSided(values[i]) - isOneSided(values[j]))
    .map((index) => field(sheet.fields[index], values[index], labelOf(index), sides));
  const ids = recordsOf(row).map((record) => (sides[0] === "A" ? describeRecord : bareId)(record));
  if (!isChoice(row)) shown.unshift(field("id", ids[0], ""));
  else if (isPair(row) && !shown.length) shown.push(field("id", [[ids[0]], [ids[1]]], "", sides));
  byId("fields").replaceChildren(...shown);

  const remark = (label, text) => element("span", "", label, element("bdi", "", text), " ");
  const idLabel = (side) => (sides[0] === "A" ? `Id of ${side}: ` : `Id in ${side}: `);
  const remarks = sides.map((side, index) => remark(idLabel(side), ids[index] ?? ""));
  if (!isPair(row) || !values.some(Boolean)) remarks.length = 0;
  const blank = sheet.fields.filter((_, index) => !values[index]).join(", ");
  if (blank) remarks.push(remark(isPair(row) ? "Blank in both: " : "Blank: ", blank));
  byId("blank").replaceChildren(...remarks);
}

// Names a row among those nearby, as in "candidate 3".
export function shortLabelOf(row) {
  const { number: drawn, rows } = drawOf[row];
  if (isCandidate(row)) return `candidate ${rows.indexOf(row) + 1}`;
  return `${NOUN.toLowerCase()} ${formatNumber(drawn)}`;
}

// Names a row in full, as in "Record 2 of 20, candidate 3 of 7".
export function longLabelOf(row) {
  const { number: drawn, rows } = drawOf[row];
  const place = `${NOUN} ${formatNumber(drawn)} of ${formatNumber(draws.length)}`;
  if (!isCandidate(row)) return place;
  return `${place}, ${shortLabelOf(row)} of ${rows.filter(isChoice).length}`;
}

function questionOfSearch(row) {
  const unnamed = sheet.isLinkOnly ? "the other table" : "your data";
  const isKnown = tables.length > 1;
  const where = isKnown ? tablesToSearch(row).join(" and ") : unnamed;
  const others = drawOf[row].rows.length > 1 ? "other duplicates" : "duplicates";
  const cut = sheet.cutLists.includes(row) ? " Not all candidates could be listed." : "";
  return sheet.asks[row] === "optional"
    ? `Optional: if you search ${where}, does this record have ${others}?${cut}`
    : `Search ${where}: which ${others} does this record have?${cut}`;
}

function questionOf(row) {
  if (!isChoice(row)) return questionOfSearch(row);
  if (!isPair(row)) return `Is this ${NOUN.toLowerCase()} correct?`;
  const [a, b] = sidesOf(row);
  if (a === "A") return "Are A and B the same person or thing?";
  return `Is this the same person or thing in ${a} and in ${b}?`;
}

export function drawCard(row) {
  setText("question", questionOf(row));
  setText("place", longLabelOf(row));
  drawFields(row);
  byId("card").scrollTop = 0;
}

// Shows the hint "More fields below" while some fields are out of view.
export function drawMoreHint() {
  const hidden = byId("fields").getBoundingClientRect().bottom - bottomInView(byId("card"));
  byId("more").hidden = hidden < NEGLIGIBLE_PIXELS;
}
