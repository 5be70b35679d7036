// The sheet, as page_content.py describes it, and the records that its rows are about.

export const sheet = JSON.parse(document.getElementById("sheet").textContent);
export const rowCount = sheet.rows.length;
export const NOTE = "review_note";
export const REVIEWER = "reviewed_by";
export const TICKS = { yes: "Yes", no: "No", "?": "Unsure" };

// The file may have been renamed since it was written.
export const stem = (() => {
  try {
    return decodeURIComponent(location.pathname).match(/([^/]+)\.html?$/i)[1];
  } catch {
    return sheet.stem;
  }
})();

export const isTick = (row) => sheet.asks[row] === "tick";
export const answerColumn = (row) => (isTick(row) ? "correct" : "duplicates");
export const assignedTo = (row) => sheet.rows[row][sheet.columns.indexOf(REVIEWER)] ?? null;
export const givenAnswer = (row) => sheet.given[answerColumn(row)][row];

// Who is to review. An answer that the sheet came with may bear another's name.
export const owner = (() => {
  const open = sheet.rows.findIndex((_, row) => !givenAnswer(row));
  return rowCount ? assignedTo(Math.max(open, 0)) : null;
})();

// A group is a drawn record's rows, or else one row.
export const groups = [];
export const groupOf = sheet.rows.map((cells, row) => {
  if (sheet.kind !== "candidates" || cells[0] !== sheet.rows[row - 1]?.[0]) {
    groups.push({ number: groups.length + 1, rows: [] });
  }
  groups.at(-1).rows.push(row);
  return groups.at(-1);
});
