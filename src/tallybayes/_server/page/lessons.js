// Draw the recent lessons, and what came of teaching or undoing one.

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
    state.form.fields.length == 1 && read.length == 1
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
  const {learning, lesson, status, words, checked, fromList} = outcome,
    about = softly(element("bdi", {}, rowInShort(lesson.row)));
  if (status == "refused") return message("bad", line(learning ? "Not taught. " : "Not undone. ", words), about);
  if (status == "done") {
    const settled = fromList && line("The reply was lost, but the list of lessons shows that it was done.");
    return (learning ? toldLesson : toldUndoing)(outcome, [about, settled]);
  }
  const unknown = `No reply came, so it is not known whether the lesson was ${learning ? "taken" : "undone"}. `,
    seen = `So far it is ${learning ? "not" : "still"} among the recent lessons. `;
  const again = offer(learning ? "learn" : "forget", "Try again");
  return message("", line(unknown, checked && seen, "It is safe to try again."), about, controls(again));
}

// Make a button that acts on the outcome's lesson, or on what `adapt` makes of that.
// A button that is drawn alike is kept, so it looks the lesson up when it is pressed.
function offer(route, caption, adapt = lesson => lesson, id = route) {
  return button(`${id}-told`, () => change(route, adapt(state.outcome.lesson), state.outcome.place), caption);
}

function toldUndoing({lesson, stillCounted}, context) {
  const rest = stillCounted ? "is erased, but the model counts it until it is trained again." : "is forgotten.";
  const same = ({id, row, label, weight}) => ({id, row, label, weight}),
    earlier = ({id, row, earlier}) => ({id, row, label: earlier});
  return message(
    stillCounted ? "" : "good",
    line(element("b", {}, "Undone."), " The lesson ", quotes(listed(lesson.label)), ` ${rest}`),
    context,
    hasReplaced(lesson) && line("The lesson that it replaced has not come back."),
    controls(
      hasReplaced(lesson) && offer("learn", ["Put back ", asTaught(lesson.earlier)], earlier, "earlier"),
      !stillCounted && offer("learn", "Teach it again", same),
    ),
  );
}

function toldLesson({lesson, given, chances}, context) {
  const labels = listed(lesson.label),
    // If the row has left the screen, the page has only its probability to go by.
    took = given ? sameLabels(given, labels) : !(chances?.after <= 0.5),
    unmoved = given && sameLabels(given, lesson.was ?? []);
  const now =
    given && (given.length ? ["answers ", quotes(given)] : state.form.tags ? "gives no tags" : "is unsure");
  const shortfall = [`That was not enough: the model ${unmoved ? "still" : "now"} `, now];
  const replaced = hasReplaced(lesson) && [", in place of ", asTaught(lesson.earlier)];
  return message(
    took ? "good" : "",
    line(element("b", {}, "Taught as ", asTaught(labels)), replaced, "."),
    context,
    chances && movesOf(chances),
    given && took && line("The model now ", now, "."),
    state.form.tags && given && droppedTags(lesson.was ?? [], given),
    !took && line(given ? shortfall : "That may not be enough", ". Teach it more rows like this one."),
    controls(offer("forget", "Undo")),
  );
}

function movesOf({before, after}) {
  const move = (from, to) =>
    percent(from) == percent(to)
      ? `stayed at ${percent(to)}.`
      : `went from ${percent(from)} to ${percent(to)}.`;
  if (typeof after == "number") return line("Its probability ", move(before, after));
  const tags = Object.keys(after),
    fell = tag => after[tag] < before[tag] && percent(after[tag]) != percent(before[tag]);
  return [
    tags.map(tag => line(quotes([tag]), " ", move(before[tag], after[tag]))),
    tags.some(fell) && softly("A taught tag can fall, since a lesson changes the evidence for every tag."),
  ];
}

function droppedTags(was, given) {
  const dropped = was.filter(tag => !given.includes(tag));
  return dropped.length > 0 && line("It no longer gives ", quotes(dropped), ".");
}

function drawLessons() {
  const {lessons, form, waiting} = state;
  byId("recent").hidden = !form.learns;
  draw(
    "lessons",
    lessons?.map(lesson => {
      const labels = listed(lesson.label),
        row = rowInShort(lesson.row);
      const undo = () => undoListed(lesson.id);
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
