// Draw the state, starting with the row and its answer. The evidence comes escaped from the server.
const MOST_EMPTY = 8;

function render() {
  const {form, signIn, waiting} = state,
    focused = document.activeElement?.id;
  byId("sign-in").hidden = signIn === null;
  byId("app").hidden = signIn !== null || !form;
  draw("token-problem", signIn);
  draw(
    "pending",
    [...waiting.values()]
      .map(each => each.caption)
      .filter(Boolean)
      .at(-1),
  );
  const notice = state.offline ? "The server cannot be reached. The page keeps trying." : state.notice;
  draw("notice", notice && message("", line(notice)));
  if (!form) return;
  draw("title", form.learns ? "Try and teach the model" : "Try the model");
  drawRow();
  drawAnswer();
  drawTeaching();
  drawOutcome();
  drawLessons();
  if (focused && document.activeElement == document.body) byId(focused)?.focus({preventScroll: true});
}

// Draw the state, give an element the focus, and bring it or its `frame` into view.
function show(id, frame = id) {
  render();
  byId(id)?.focus({preventScroll: true});
  byId(frame)?.scrollIntoView({block: "nearest"});
}

function showProblem() {
  const {column} = state.problem;
  if (hasField(column)) show(idOf("cell", column), idOf("field", column));
  else show("row-problem");
}

const showFirstField = () => show(idOf("cell", state.form.fields[0].name));

function drawRow() {
  const {
    form: {fields},
    typed,
    problem,
  } = state;
  draw(
    "cells",
    fields.map(({name, kind, hint}) => {
      const own = {
        id: idOf("cell", name),
        "data-column": name,
        "aria-describedby": idOf("problem", name),
        placeholder: hint || undefined,
      };
      const common = {
        ...own,
        autocomplete: "off",
        dir: "auto",
        oninput: event => edit(name, event.target.value),
      };
      const input =
        kind == "cell"
          ? element("input", {...common, list: idOf("values", name)})
          : element("textarea", common);
      return element(
        "div",
        {id: idOf("field", name), class: kind == "cell" ? "" : "wide"},
        element("label", {}, named(name), input),
        element("div", {id: idOf("problem", name), class: "problem", role: "alert"}),
      );
    }),
  );
  draw(
    "known-values",
    fields.map(
      ({name, values}) =>
        values.length > 0 &&
        element(
          "datalist",
          {id: idOf("values", name)},
          values.map(value => element("option", {value})),
        ),
    ),
  );
  fields.forEach(({name}) => {
    const input = byId(idOf("cell", name)),
      text = typed.get(name) ?? "",
      faulty = problem?.column === name;
    if (input.value != text) input.value = text;
    input.setAttribute("aria-invalid", faulty);
    draw(idOf("problem", name), faulty && problem.words);
  });
  const names = new Set(fields.map(field => field.name)),
    filled = [...typed].filter(([, text]) => text.trim());
  const entry = ([name, text]) => [element("dt", {}, named(name)), element("dd", {dir: "auto"}, text)];
  draw(
    "printed",
    [...names].filter(name => typed.get(name)?.trim()).map(name => entry([name, typed.get(name)])),
  );
  draw(
    "left-over",
    filled
      .filter(([name]) => !names.has(name))
      .map(([name, text]) =>
        softly("This model does not read ", named(name), ", so this is left out: ", element("bdi", {}, text)),
      ),
  );
  draw("row-problem", problem && !names.has(problem.column) && problem.words);
  const usual = fields.some(field => field.kind != "cell") ? "Ctrl+Enter classifies." : "Leave out what is not known.";
  draw(
    "hint",
    state.asked && !state.answer && !problem ? "The row has changed, so classify it again." : usual,
  );
}

function drawAnswer() {
  const {answer, form} = state,
    verdict = answer?.verdict;
  byId("result").hidden = !answer;
  byId("why").hidden = !verdict;
  for (const id of ["result", "why"]) byId(id).setAttribute("aria-busy", state.waiting.has("answer"));
  if (!answer) return draw("prediction");
  const nothing = !verdict ? "No answer yet" : form.tags ? "No tags" : "Unsure";
  draw("prediction", verdict?.given.length ? joined(verdict.given.map(named)) : nothing);
  const doubt = verdict ? verdict.doubt : "The model has not learned any rows.";
  const next =
    form.learns && !answer.blank && !verdict?.given.length ? " If you know the answer, teach it below." : "";
  draw("doubt", doubt && line(doubt, next));
  draw(
    "chances",
    verdict?.likeliest.map(({label, probability}) =>
      element(
        "tr",
        {},
        element("th", {class: "tb-name", scope: "row"}, named(label)),
        element("td", {class: "tb-meter", style: `--w:${100 * probability}%`}, percent(probability)),
      ),
    ),
  );
  draw("gaps", gapsOf(answer));
  if (verdict && drawn.get(byId("evidence")) !== verdict.evidence) {
    drawn.set(byId("evidence"), (byId("evidence").innerHTML = verdict.evidence));
  }
}

function gapsOf({verdict, notes, far, empty, blank}) {
  const several = state.form.fields.length > 1;
  const gaps = (verdict?.gaps ?? []).map(({column, silent, values, more, nearest}) =>
    line(
      silent ? "No evidence from " : "The model does not know ",
      quotes(values),
      andMore(more),
      several && [" in ", named(column)],
      ". ",
      nearest !== null &&
        button(`use-${column}`, () => useValue(column, nearest), ["Use ", quotes([nearest])]),
    ),
  );
  const warnings = [
    ...far.map(column => line("The number in ", named(column), " is far from the usual ones. Check it for a slip.")),
    ...gaps,
    ...notes.map(note => line(note)),
  ];
  return [
    warnings.length > 0 && message("", warnings),
    empty.length > 0 &&
      !blank &&
      softly(
        "Left empty: ",
        joined(empty.slice(0, MOST_EMPTY).map(named)),
        andMore(empty.length - MOST_EMPTY),
        ".",
      ),
  ];
}
