// Draws the page. Users' text enters it only as text nodes.

import { answerOf, isUnsaved, tally, textOf } from "./answers.js";
import { groupOf, groups, isTick, NOTE, owner, rowCount, sheet, stem, TICKS } from "./sheet.js";
import { otherSheets, storageFault } from "./storage.js";

export const byId = (id) => document.getElementById(id);
export const number = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

const SAME = "Are A and B the same person or thing?";
const WORDING = {
  pairs: { noun: "Pair", question: SAME },
  candidates: { noun: "Record", question: SAME },
  records: { noun: "Record" },
  correspondences: { noun: "Correspondence", question: "Is this correspondence correct?" },
  items: { noun: "Item", question: "Is this item correct?" },
}[sheet.kind];
const FAULTS = {
  blocked: "This browser does not let the page keep your answers.",
  full: "This browser's storage is full, so the page cannot keep your answers.",
};
// These would not show, or would reorder the text around them.
const UNSHOWN = /(?![\t\n\r])[\p{Cc}\u200b\u202a-\u202e\u2066-\u2069\ufeff]/gu;
const PARAGRAPH_LENGTH = 200;
const MOST_FIELDS_IN_ONE_COLUMN = 12;
const MOST_FIELDS_IN_LARGE_TYPE = 7;
const SAMPLED_ROWS = 500;
const SUMMARY_LENGTH = 160;

function visible(text) {
  const code = (one) => one.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0");
  return text.replace(UNSHOWN, (one) => `‹U+${code(one)}›`);
}

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.map((child) => (typeof child === "string" ? visible(child) : child)));
  return made;
}

export function button(label, action) {
  const made = element("button", "", label);
  made.type = "button";
  made.addEventListener("click", action);
  return made;
}

export function put(id, text) {
  const shown = visible(text);
  // A screen reader would read an alert again.
  if (byId(id).textContent !== shown) byId(id).textContent = shown;
}

function valueLine(side, pieces) {
  const whole = pieces.join("");
  // A line break in a short value would push it out of line with the other record's.
  const lineBreak = whole.length > PARAGRAPH_LENGTH ? "↵\n" : "↵";
  const parts = pieces
    .map((piece) => piece.replace(/\r?\n|\r/g, lineBreak))
    .map((piece, at) => (at % 2 ? element("mark", "", piece) : piece));
  const value = element("bdi", "value", ...parts);
  return element("dd", "", element("span", "side", side), " ", value);
}

const textOfSide = (value, side) => (Array.isArray(value) ? value[side].join("") : value);
const isOneSided = (value) => Array.isArray(value) && value.some((pieces) => !pieces.join(""));

function linesOf(value, side) {
  if (!Array.isArray(value)) return [valueLine(side, [value])];
  if (!isOneSided(value)) return [valueLine("A", value[0]), valueLine("B", value[1])];
  return [textOfSide(value, 0) ? valueLine("only A", value[0]) : valueLine("only B", value[1])];
}

function field(name, value, side) {
  const title = element("dt", "", element("bdi", "", name));
  const made = element("div", "field", title, ...linesOf(value, side));
  made.classList.toggle("long", [value].flat(2).join("").length > PARAGRAPH_LENGTH);
  made.classList.toggle("one-sided", isOneSided(value));
  return made;
}

function drawFields(row) {
  const values = sheet.values[row] ?? [];
  const isPair = isTick(row) && WORDING.question === SAME;
  const sideOf = (at) => (isPair && at < sheet.pairedCount ? "both" : "");
  // What cannot be compared goes last, and the usual fields then keep their places.
  const shown = [...values.keys()]
    .filter((at) => values[at])
    .sort((one, other) => isOneSided(values[one]) - isOneSided(values[other]))
    .map((at) => field(sheet.fields[at], values[at], sideOf(at)));
  const [a, b] = sheet.rows[row].map((cell) => String(cell ?? ""));
  if (!isTick(row)) shown.unshift(field("id", a, ""));
  else if (isPair && !shown.length) shown.push(field("id", [[a], [b]]));
  byId("fields").replaceChildren(...shown);

  const blank = sheet.fields.filter((_, at) => !values[at]);
  const remark = (label, text) => element("span", "", label, element("bdi", "", text), " ");
  byId("blank").replaceChildren(
    ...(isPair && values.some(Boolean) ? [remark("Id of A: ", a), remark("Id of B: ", b)] : []),
    ...(blank.length ? [remark(isPair ? "Blank in both: " : "Blank: ", blank.join(", "))] : []),
  );
}

// A line has room for few fields, so those come first that best tell the candidates apart.
const tellingFields = (() => {
  const sample = sheet.values.slice(0, SAMPLED_ROWS);
  const spread = sheet.fields.map((_, at) => {
    const texts = new Set(sample.map((values) => textOfSide(values[at], 1)));
    return texts.size * Math.log(2 + [...texts].join("").length / texts.size);
  });
  return [...spread.keys()].sort((one, other) => spread[other] - spread[one]);
})();

function summary(row) {
  if (!isTick(row)) return `Other duplicates${sheet.asks[row] === "optional" ? " (optional)" : ""}`;
  const texts = tellingFields.map((at) => textOfSide(sheet.values[row][at], 1));
  const text = texts.filter(Boolean).join(" · ") || sheet.rows[row][1];
  return [...text].slice(0, SUMMARY_LENGTH).join("");
}

function drawCandidates(current) {
  const { rows } = groupOf[current];
  const entries = rows.map((row) => {
    const answer = answerOf(row);
    const label = isTick(row) ? TICKS[answer] : answer && "Done";
    const badge = element("span", answer === "yes" ? "badge yes" : "badge", label || "–");
    const entry = element("button", "", badge, " ", element("bdi", "", summary(row)));
    Object.assign(entry, { type: "button", value: row, tabIndex: row === current ? 0 : -1 });
    if (row === current) entry.setAttribute("aria-current", "true");
    return element("li", "", entry);
  });
  put("siblings-title", `${counted(rows.filter(isTick).length, "candidate")} for this record`);
  byId("candidates").replaceChildren(...entries);
  // In a narrow window, scrollIntoView would push the records themselves out of sight.
  const list = byId("candidates");
  list.scrollTop = entries[rows.indexOf(current)].offsetTop - list.clientHeight / 2;
}

export function placeOf(row) {
  const group = groupOf[row];
  const place = `${WORDING.noun} ${number(group.number)} of ${number(groups.length)}`;
  if (sheet.kind !== "candidates" || !isTick(row)) return place;
  return `${place}, candidate ${row - group.rows[0] + 1} of ${group.rows.filter(isTick).length}`;
}

function questionOf(row) {
  if (isTick(row)) return WORDING.question;
  const others = groupOf[row].rows.length > 1 ? "other duplicates" : "duplicates";
  const cut = sheet.cutLists.includes(row) ? " Not all candidates could be listed." : "";
  return sheet.asks[row] === "optional"
    ? `Optional: if you search your data, does this record have ${others}?${cut}`
    : `Search your data: which ${others} does this record have?${cut}`;
}

function drawRow(row) {
  put("question", questionOf(row));
  put("place", placeOf(row));
  drawFields(row);
  byId("search").hidden = isTick(row);
  put("next-key", isTick(row) ? "→" : "Enter");
  byId("card").scrollTop = 0;
  scrollTo(0, 0);
}

function drawAnswer(row) {
  const answer = answerOf(row);
  put("answered", isTick(row) && answer ? `Answered: ${TICKS[answer]}` : "");
  for (const tick of document.querySelectorAll("[data-tick]")) {
    tick.hidden = !isTick(row);
    tick.setAttribute("aria-pressed", tick.dataset.tick === answer);
  }
  const typed = {
    note: textOf(NOTE, row),
    duplicates: isTick(row) ? "" : textOf("duplicates", row),
  };
  for (const [id, text] of Object.entries(typed)) {
    if (byId(id).value !== text) byId(id).value = text;
  }
  if (sheet.kind === "candidates") drawCandidates(row);
  drawMore();
}

export function drawMore() {
  const { scrollTop, scrollHeight, clientHeight } = byId("card");
  const hidden = scrollHeight - scrollTop - clientHeight - byId("blank").offsetHeight;
  byId("more").classList.toggle("shown", hidden > 24);
}

function drawFinish({ asked, open, unsure, yes, no }, savedAs) {
  const isDone = savedAs && !isUnsaved();
  let outcome = isDone ? "Finished. Thank you." : "Everything is answered. One step is left.";
  let advice = isDone
    ? `Look for ${savedAs} among your downloads, and send it to whoever asked you to review.`
    : "Save your answers to a file, and send that file to whoever asked you to review.";
  if (open) {
    outcome = `${number(open)} of ${number(asked)} still ${open === 1 ? "needs" : "need"} an answer`;
    advice = "The review counts only when everything is answered. Unsure is an answer too.";
  } else if (!rowCount) {
    [outcome, advice] = ["There is nothing to review", "This sheet is empty."];
  }
  put("outcome", outcome);
  put("advice", advice);
  put("tally", yes + no ? `${number(yes)} yes, ${number(no)} no, ${number(unsure)} unsure` : "");
  byId("finish-open").hidden = !open;
  byId("finish-unsure").hidden = !unsure;
  byId("finish-save").hidden = byId("finish-back").hidden = !rowCount;
  byId("finish-save").classList.toggle("primary", !open && !isDone);
}

function drawStorage() {
  const fault = storageFault();
  byId("storage-warning").hidden = !fault;
  put("storage-fault", fault ? `${FAULTS[fault]} Press “Save answers” before you close it.` : "");
  byId("free").hidden = fault !== "full" || otherSheets().every((other) => other.isUnsaved);
  const kept = fault ? "Not saved" : "Kept in this browser; not yet saved to a file";
  put("keeping", isUnsaved() ? kept : "");
}

let drawnRow = null;

// The row after the last is the finish.
export function draw(row, savedAs) {
  const counts = tally();
  const { asked, open, unsure } = counts;
  Object.assign(byId("bar"), { max: asked || 1, value: asked - open });
  put("count", `${number(asked - open)} of ${number(asked)} answered`);
  put("open-count", `(${number(open)})`);
  put("unsure-count", `(${number(unsure)})`);
  byId("next-open").disabled = !open;
  byId("next-unsure").disabled = !unsure;
  drawStorage();
  byId("asking").hidden = row === rowCount;
  byId("finish").hidden = row < rowCount;
  if (row === rowCount) drawFinish(counts, savedAs);
  else {
    if (row !== drawnRow) drawRow(row);
    drawAnswer(row);
  }
  drawnRow = row;
}

export function drawFrame() {
  document.title = `Review: ${visible(stem)}`;
  put("name", stem);
  put("reviewer", owner ? `for ${owner}` : "");
  byId("siblings").hidden = sheet.kind !== "candidates";
  byId("fields").classList.toggle("many", sheet.fields.length > MOST_FIELDS_IN_ONE_COLUMN);
  byId("fields").classList.toggle("few", sheet.fields.length <= MOST_FIELDS_IN_LARGE_TYPE);
  byId("save").disabled = byId("load").disabled = !rowCount;
}
