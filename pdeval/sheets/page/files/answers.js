// Each row's current answer and note. What the reviewer has entered on this page is kept by
// storage.js, and takes precedence over what the sheet came with.

import {
  answerColumn,
  assignedTo,
  drawOf,
  draws,
  isChoice,
  NOTE,
  owner,
  prefilledAnswer,
  rowCount,
  sheet,
} from "./sheet.js";
import { getEntry, refreshEntries, setEntry, UNSAVED } from "./storage.js";

// A stored entry is named by its column's letter and its row, as in "c12". It holds the text, and
// then the row's ids.
export const COLUMN_LETTERS = { correct: "c", duplicates: "d", [NOTE]: "n" };
export const filledColumns = Object.keys(sheet.given);

// The names are built once, since every key press looks up all answers to count them.
const ENTRY_NAMES = Object.fromEntries(
  filledColumns.map((column) => [column, sheet.rows.map((_, row) => COLUMN_LETTERS[column] + row)]),
);

export const textOf = (column, row) =>
  getEntry(ENTRY_NAMES[column][row])?.[0] ?? sheet.given[column][row];
export const answerOf = (row) => textOf(answerColumn(row), row).trim();
// On a sheet of entities, one yes settles a drawn record, and its other rows are skipped.
const isSettled = (row) =>
  sheet.kind === "entities" && drawOf[row].rows.some((other) => answerOf(other) === "yes");
export const needsAnswer = (row) =>
  sheet.asks[row] !== "optional" && !answerOf(row) && !isSettled(row);
export const isUnsure = (row) => /(^|;)\s*(\?|unsure)\s*(;|$)/i.test(answerOf(row));
export const hasBegun = () => getEntry(UNSAVED) !== undefined;
export const isUnsaved = () => getEntry(UNSAVED) === true;

// A prefilled answer keeps its reviewer's name, unless it was changed on this page.
export function reviewerOf(row) {
  const isOverruled = prefilledAnswer(row) && prefilledAnswer(row).trim() !== answerOf(row);
  return (isOverruled ? owner : assignedTo(row)) ?? getEntry("reviewer");
}

export function writeCell(column, row, text) {
  if (!isUnsaved()) setEntry(UNSAVED, true);
  // With its ids, the answer can be recovered even if this page is replaced. A search, a row
  // without ids and a study's row also need their seal, and so keep all their cells.
  const cells = sheet.rows[row];
  const needsSeal = !isChoice(row) || !sheet.idCount || sheet.isOfStudy;
  const keptCells = needsSeal ? cells : cells.slice(0, sheet.idCount);
  setEntry(ENTRY_NAMES[column][row], [text, ...keptCells]);
}

// Reads the stored answers, and records where the page was opened. The browser also gets a random
// name, which signs the answers if the page was written for no particular reviewer.
export function startAnswers() {
  refreshEntries();
  const addresses = new Set([...(getEntry("about")?.addresses ?? []), location.pathname]);
  setEntry("about", { addresses: [...addresses], columns: sheet.columns, owner });
  if (!getEntry("reviewer")) {
    const bytes = [...crypto.getRandomValues(new Uint8Array(3))];
    setEntry(
      "reviewer",
      `page-${bytes.map((byte) => byte.toString(16).padStart(2, "0")).join("")}`,
    );
  }
}

export function countAnswers() {
  const counts = { asked: 0, open: 0, unsure: 0, yes: 0, no: 0 };
  for (let row = 0; row < rowCount; row++) {
    const answer = answerOf(row);
    const isAsked = sheet.asks[row] !== "optional";
    if (isAsked) counts.asked++;
    if (!answer) counts.open += Number(isAsked);
    else if (isChoice(row)) counts[answer === "?" ? "unsure" : answer]++;
    else if (isUnsure(row)) counts.unsure++;
  }
  if (sheet.kind === "entities") {
    // Nobody knows beforehand how many rows will be needed, so progress is counted in records.
    counts.asked = draws.length;
    counts.open = draws.filter(({ rows }) => rows.some(needsAnswer)).length;
  }
  return counts;
}
