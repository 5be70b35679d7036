// The sheet that the page shows, read from the JSON that content.py writes and describes.
//
// Throughout these scripts, `row` is a position in `sheet.rows`. A row either asks for a *choice*
// of yes, no or ?, or for a *search*: the ids of a drawn record's duplicates, typed as text. A
// `record` is a record's full id, which starts with its table if there are several tables.

export const sheet = JSON.parse(document.getElementById("sheet").textContent);
export const rowCount = sheet.rows.length;
export const NOTE = "review_note";
export const REVIEWER = "reviewed_by";
export const CHOICE_LABELS = { yes: "Yes", no: "No", "?": "Unsure" };

// The page's file name without .html. The file may have been renamed since it was written.
export const fileStem = (() => {
  try {
    return decodeURIComponent(location.pathname).match(/([^/]+)\.html?$/i)[1];
  } catch {
    return sheet.stem;
  }
})();

// The JSON calls a choice a "tick".
export const isChoice = (row) => sheet.asks[row] === "tick";
export const answerColumn = (row) => (isChoice(row) ? "correct" : "duplicates");
export const assignedTo = (row) => sheet.rows[row][sheet.columns.indexOf(REVIEWER)] ?? null;
export const prefilledAnswer = (row) => sheet.given[answerColumn(row)][row];

// The reviewer for whom the page was written, or null. It is taken from the first unanswered row,
// because an answer that the sheet came with may bear another reviewer's name.
export const owner = (() => {
  const firstUnanswered = sheet.rows.findIndex((_, row) => !prefilledAnswer(row));
  return rowCount ? assignedTo(Math.max(firstUnanswered, 0)) : null;
})();

// A *draw* is one sampled unit: a drawn record with all its rows, in the order of asking, or else a
// single row. `drawOf` has each row's draw.
export const draws = [];
export const drawOf = [];
const drawKey = (row) => (sheet.kind === "candidates" ? sheet.rows[row]?.[0] : sheet.groups[row]);
for (const row of sheet.order) {
  if (drawKey(row) !== drawKey(draws.at(-1)?.rows[0])) {
    draws.push({ number: draws.length + 1, rows: [] });
  }
  draws.at(-1).rows.push(row);
  drawOf[row] = draws.at(-1);
}

// Tells whether a row is one of a drawn record's candidates. A study's page also has single pairs.
export const isCandidate = (row) =>
  isChoice(row) && (sheet.kind === "candidates" || drawOf[row].rows.length > 1);

export const recordsOf = (row) => sheet.records[row] ?? [];

// A record's table is "" in a job of one table.
export function tableOf(record) {
  const index = record.indexOf(sheet.separator);
  return index < 0 ? "" : record.slice(0, index);
}

export const fullId = (table, id) => (table ? table + sheet.separator + id : id);
export const bareId = (record) => record.slice(fullId(tableOf(record), "").length);
export const tables = [...new Set(sheet.records.flat().map(tableOf))].filter(Boolean).sort();

// A link job is only about pairs across tables, so the drawn record's own table is not searched.
export const tablesToSearch = (row) =>
  tables.filter((table) => !sheet.isLinkOnly || table !== tableOf(recordsOf(row)[0]));
