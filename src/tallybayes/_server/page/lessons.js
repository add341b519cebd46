// Draw the recent lessons, and what came of teaching or undoing one.
const MORE_ROWS = "Teach it more rows like this one.";

// Write a lesson's row in short, with the cells that the model reads first. A message goes by its subject.
function rowInShort(row) {
  if (row === null || typeof row != "object") return cut(String(row), 120);
  const written = cell =>
    typeof cell != "object" ? String(cell) : (Array.isArray(cell) ? cell : Object.keys(cell)).join(", ");
  if (Array.isArray(row)) return cut(written(row), 120);
  if ("message_id" in row && row.subject) return cut(`${row.subject} · ${row.body}`, 120);
  const read = state.form.fields.map(field => field.name).filter(name => Object.hasOwn(row, name));
  const names = (read.length ? read : Object.keys(row)).filter(
    name => row[name] !== null && row[name] !== "",
  );
  const cells = names.map(name =>
    state.form.fields.length == 1 && names.length == 1
      ? written(row[name])
      : `${name}: ${cut(written(row[name]), 60)}`,
  );
  return cut(cells.join(" · "), 120);
}

function drawOutcome() {
  for (const place of ["outcome", "list-outcome"]) {
    draw(place, state.outcome?.place == place && toldOutcome(state.outcome));
  }
}

function toldOutcome(outcome) {
  const {learning, lesson, place, status, words, checked, fromList, stillCounted} = outcome;
  const about = softly(element("bdi", {}, rowInShort(lesson.row)));
  // A button that is drawn alike is kept, so it looks the lesson up when it is pressed.
  const offer = (route, caption) =>
    element(
      "p",
      {class: "controls"},
      button(`${route}-told`, () => change(route, state.outcome.lesson, place), caption),
    );
  if (status == "refused")
    return message("bad", line(learning ? "Not taught. " : "Not undone. ", words), about);
  if (status == "lost") {
    const unknown = `No reply came, so it is not known whether the lesson was ${learning ? "taken" : "undone"}. `;
    const seen = learning
      ? "So far it is not among the recent lessons. "
      : "So far it is still among the recent lessons. ";
    return message(
      "",
      line(
        unknown,
        checked ? seen : "The recent lessons will show it once the server answers. ",
        "It is safe to try again.",
      ),
      about,
      offer(learning ? "learn" : "forget", "Try again"),
    );
  }
  const settled = fromList && line("The reply was lost, but the list of lessons shows that it was done.");
  if (!learning) {
    const rest = stillCounted
      ? "is erased, but the model counts it until it is trained again."
      : "is forgotten.";
    return message(
      stillCounted ? "" : "good",
      line(element("b", {}, "Undone."), " The lesson ", quotes(listed(lesson.label)), ` ${rest}`),
      about,
      settled,
      !stillCounted && offer("learn", "Teach it again"),
    );
  }
  return toldLesson(outcome, [about, settled], offer("forget", "Undo"));
}

function toldLesson({lesson, given, chances}, context, undo) {
  const labels = listed(lesson.label),
    took = !given || sameLabels(given, labels);
  const unmoved = given && sameLabels(given, lesson.was ?? []);
  const replaced = (lesson.earlier ?? null) !== null && !sameLabels(listed(lesson.earlier), labels);
  const now =
    given && (given.length ? ["answers ", quotes(given)] : state.form.tags ? "gives no tags" : "is unsure");
  return message(
    took ? "good" : "",
    line(
      element("b", {}, "Taught as ", asTaught(labels)),
      replaced && [", in place of ", asTaught(lesson.earlier)],
      ".",
    ),
    context,
    chances && movesOf(chances),
    given && took && line("The model now ", now, "."),
    !took && line(`That was not enough: the model ${unmoved ? "still" : "now"} `, now, ". ", MORE_ROWS),
    undo,
  );
}

function movesOf({before, after}) {
  const move = (from, to) =>
    percent(from) == percent(to)
      ? `stayed at ${percent(to)}.`
      : `went from ${percent(from)} to ${percent(to)}.`;
  if (typeof after == "number") return line("Its probability ", move(before, after));
  return Object.keys(after).map(tag => line(quotes([tag]), " ", move(before[tag], after[tag])));
}

function drawLessons() {
  const {lessons, form, waiting} = state;
  byId("recent").hidden = !form.learns;
  draw(
    "lessons",
    lessons?.map(lesson => {
      const labels = listed(lesson.label),
        row = rowInShort(lesson.row);
      const undo = () =>
        change(
          "forget",
          state.lessons.find(each => each.id == lesson.id),
          "list-outcome",
        );
      return element(
        "li",
        {},
        element(
          "div",
          {},
          element("b", {}, labels.length ? joined(labels.map(named)) : "No tags"),
          element("bdi", {class: "tb-soft"}, row),
        ),
        button(`undo-${lesson.id}`, undo, "Undo", {
          "aria-label": `Undo ${labels.join(", ")}: ${row}`,
          "aria-disabled": waiting.has(lessonTopic(lesson.id)),
        }),
      );
    }),
  );
  draw(
    "list-end",
    state.listProblem && element("p", {class: "problem"}, state.listProblem),
    lessons?.length === 0 && softly("There are none."),
    state.older && line(button("older", showOlder, "Show older lessons")),
  );
}
