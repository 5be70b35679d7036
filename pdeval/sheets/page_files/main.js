// What the keys and the buttons do.

import { isOpen, isUnsaved, isUnsure, startAnswers, write } from "./answers.js";
import {
  differences,
  download,
  loadAnswers,
  Refusal,
  readAnswers,
  saveAnswers,
  strandedSheets,
} from "./files.js";
import { back, currentRow, forward, jumpTo, onward, seek, start } from "./route.js";
import { isTick, NOTE, rowCount, sheet, stem, TICKS } from "./sheet.js";
import { forgetSavedSheets, noteSaved, onChangeElsewhere, storageFault } from "./storage.js";
import { button, byId, counted, draw, drawFrame, drawMore, element, placeOf, put } from "./view.js";

let savedAs = null;
const redraw = () => draw(currentRow(), savedAs);
const isAsking = () => currentRow() < rowCount;
const isSearching = () => isAsking() && !isTick(currentRow());

function move(step) {
  step();
  redraw();
  if (!isAsking())
    (byId("finish").querySelector(".primary:not([hidden])") ?? byId("finish")).focus();
  // After a run of candidates, one Y or N too many must not land among the ids.
  else byId(sheet.kind === "records" ? "duplicates" : "card").focus();
}

function tick(answer) {
  if (isSearching()) put("status", "Press D to type what your search found, or Enter to go on.");
  if (!isAsking() || isSearching()) return;
  write("correct", currentRow(), answer);
  put("status", `${placeOf(currentRow())}: ${TICKS[answer]}`);
  move(onward);
}

function endSearch() {
  if (isOpen(currentRow())) {
    put("status", "Type the ids, or none, or ? if you cannot tell.");
    byId("duplicates").focus();
  } else {
    put("status", "");
    move(onward);
  }
}

function save() {
  if (!rowCount) return;
  savedAs = saveAnswers();
  put("status", `Saved as ${savedAs}, among your downloads.`);
  redraw();
}

function ask(text, choices) {
  const dialog = byId("message");
  put("message-text", text);
  const choose = (action) => () => {
    dialog.close();
    action?.();
  };
  const buttons = Object.entries(choices).map(([label, action]) => button(label, choose(action)));
  byId("choices").replaceChildren(...buttons);
  dialog.showModal();
}

async function load(file) {
  let rows;
  try {
    rows = readAnswers(await file.text());
  } catch (error) {
    const reason = error instanceof Refusal ? error.message : "This file cannot be read.";
    ask(`${reason} Nothing was loaded, and your answers are as they were.`, { Close: null });
    return;
  }
  const take = (fileWins) => () => {
    loadAnswers(rows, fileWins);
    put("status", `Loaded the answers in ${file.name}.`);
    move(start);
  };
  const clashes = differences(rows).filter(({ theirs, ours }) => theirs && ours).length;
  if (!clashes) take(false)();
  else {
    const places = counted(clashes, "place");
    ask(`The file and this page have different answers or notes in ${places}. Which are right?`, {
      "Keep those on this page": take(false),
      "Use those in the file": take(true),
      Cancel: null,
    });
  }
}

function offerStranded({ key, rows }) {
  const text =
    "This file replaced another sheet, on which you had answers or notes for " +
    `${counted(rows.length, "row")} that were not all saved to a file.`;
  const warning = element("div", "warning", element("p", "", text));
  warning.setAttribute("role", "alert");
  // A download can be cancelled unseen, so the offer stands until the reviewer has the file.
  const done = button("I have the file", () => {
    noteSaved(key);
    warning.remove();
  });
  const offer = button("Download the earlier answers", () => {
    download(`${stem}-earlier-${key.slice(0, 6)}.json`, rows);
    warning.append(done);
  });
  warning.append(offer);
  byId("earlier").append(warning);
}

const MOVES = {
  back: () => move(back),
  next: () => move(forward),
  open: () => move(() => seek(isOpen)),
  unsure: () => move(() => seek(isUnsure)),
};
const KEYS = new Map(
  Object.entries({
    y: () => tick("yes"),
    n: () => tick("no"),
    "?": () => tick("?"),
    o: MOVES.open,
    q: MOVES.unsure,
    c: () => byId("note").focus(),
    d: () => byId("duplicates").focus(),
    arrowleft: MOVES.back,
    arrowright: MOVES.next,
  }),
);

// On a keyboard with another alphabet, a letter goes by its place.
function keyOf({ key = "", code }) {
  const isOtherLetter = /^(?!\p{ASCII})\p{Letter}$/u.test(key) && code.startsWith("Key");
  return (isOtherLetter ? code.slice(3) : key).toLowerCase();
}

function actionInBox(key, { target, shiftKey }) {
  if (key === "escape") return () => byId("card").focus();
  if (target.id === "note") return key === "enter" && !shiftKey && (() => byId("card").focus());
  if (key === "enter") return endSearch;
  return !target.value && key.startsWith("arrow") && KEYS.get(key);
}

function actionOf(event) {
  const key = keyOf(event);
  const { target, ctrlKey, metaKey, altKey } = event;
  // The browser would save the page, which holds none of the answers.
  if ((ctrlKey || metaKey) && !altKey && key === "s") return save;
  const needsAltGraph = key === "?" && event.getModifierState("AltGraph");
  if ((ctrlKey || metaKey || altKey) && !needsAltGraph) return null;
  if (document.querySelector("dialog[open]") || event.isComposing) return null;
  if (target.matches("input, textarea")) return actionInBox(key, event);
  if (key === "enter" && isSearching() && !target.matches("button")) return endSearch;
  return KEYS.get(key);
}

addEventListener("keydown", (event) => {
  const action = actionOf(event);
  if (action || (event.repeat && event.key === "Enter")) event.preventDefault();
  if (action && (!event.repeat || event.key.startsWith("Arrow"))) action();
});

const CLICKS = {
  back: MOVES.back,
  next: MOVES.next,
  "next-open": MOVES.open,
  "next-unsure": MOVES.unsure,
  "finish-back": MOVES.back,
  "finish-open": MOVES.open,
  "finish-unsure": MOVES.unsure,
  "finish-save": save,
  save,
  load: () => byId("file").click(),
  help: () => byId("guide").showModal(),
  "close-guide": () => byId("guide").close(),
  free: () => move(forgetSavedSheets),
  candidates: ({ target }) => {
    const entry = target.closest("button");
    if (entry) move(() => jumpTo(Number(entry.value)));
  },
};
for (const [id, action] of Object.entries(CLICKS)) byId(id).addEventListener("click", action);

for (const choice of document.querySelectorAll("[data-tick], [data-search]")) {
  choice.addEventListener("click", ({ detail }) => {
    // The second half of a double click would answer a row that nobody has seen.
    if (detail > 1) byId("card").focus();
    else if (choice.dataset.tick) tick(choice.dataset.tick);
    else {
      // Ids that were typed stay, and the reviewer is unsure only of the rest.
      const typed = byId("duplicates")
        .value.split(";")
        .map((id) => id.trim());
      const found = typed.filter((id) => !/^(none|\?|)$/i.test(id));
      const last = found.length && choice.dataset.search === "none" ? [] : [choice.dataset.search];
      write("duplicates", currentRow(), [...found, ...last].join("; "));
      endSearch();
    }
  });
}

for (const [id, column] of Object.entries({ note: NOTE, duplicates: "duplicates" })) {
  byId(id).addEventListener("input", ({ target }) => {
    write(column, currentRow(), target.value);
    redraw();
  });
}

byId("file").addEventListener("change", async ({ target }) => {
  if (target.files.length) await load(target.files[0]);
  // Choosing the same file again is then a change too.
  target.value = "";
});
byId("card").addEventListener("scroll", drawMore);
addEventListener("resize", drawMore);
addEventListener("beforeunload", (event) => {
  if (storageFault() && isUnsaved()) event.preventDefault();
});

let nextFrame = 0;
onChangeElsewhere(() => {
  // A file that another tab loads arrives as thousands of changes.
  cancelAnimationFrame(nextFrame);
  nextFrame = requestAnimationFrame(redraw);
});

startAnswers();
drawFrame();
strandedSheets().forEach(offerStranded);
move(start);
if (isAsking() && isTick(currentRow())) {
  put("status", "Press Y for yes, N for no, or ? if you cannot tell. You can always go back.");
}
