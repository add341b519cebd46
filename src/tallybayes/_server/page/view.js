// Draw the state. Users' text only ever goes into text nodes and values. The evidence comes escaped.
const MOST_MATCHES = 8, MOST_EMPTY = 8;
const byId = id => document.getElementById(id);
const idOf = (kind, name) => `${kind}-${encodeURIComponent(JSON.stringify(name))}`;
const drawn = new WeakMap();

function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value == "function") made[name] = value;
    else if (value !== undefined) made.setAttribute(name, value);
  }
  made.append(...children.flat(Infinity).filter(Boolean));
  return made;
}

const button = (id, action, content, attributes) =>
  element("button", {id, type: "button", onclick: () => action(), ...attributes}, content);
const line = (...content) => element("p", {}, content);
const softly = (...content) => element("p", {class: "tb-soft"}, content);
const message = (tone, ...content) => element("div", {class: `message ${tone}`}, content);
// A name such as card_arrival may break after its underscores.
const named = label => element("bdi", {}, cut(String(label), 120).split(/(?<=_)/).map((part, k) => [k > 0 && element("wbr", {}), part]));
const joined = items => items.map((item, k) => [k ? ", " : "", item]);
const quotes = labels => joined(labels.map(label => ["“", named(label), "”"]));

// Fill an element, unless it holds the same already, so that focus stays and nothing is announced twice.
function draw(id, ...content) {
  const place = byId(id), made = element("div", {}, content);
  if (drawn.get(place) === made.innerHTML) return;
  drawn.set(place, made.innerHTML);
  place.replaceChildren(...made.childNodes);
}

function render() {
  const {form, signIn, waiting} = state, focused = document.activeElement?.id;
  byId("sign-in").hidden = signIn === null;
  byId("app").hidden = signIn !== null || !form;
  draw("token-problem", signIn);
  draw("pending", [...waiting.values()].map(each => each.caption).filter(Boolean).at(-1));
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
  const {form: {fields}, typed, problem} = state;
  draw("cells", fields.map(({name, kind, hint}) => {
    const own = {id: idOf("cell", name), "data-column": name, "aria-describedby": idOf("problem", name), placeholder: hint || undefined};
    const common = {...own, autocomplete: "off", dir: "auto", oninput: event => edit(name, event.target.value)};
    const input = kind == "cell" ? element("input", {...common, list: idOf("values", name)}) : element("textarea", common);
    return element("div", {id: idOf("field", name), class: kind == "cell" ? "" : "wide"},
      element("label", {}, named(name), input),
      element("div", {id: idOf("problem", name), class: "problem", role: "alert"}));
  }));
  draw("known-values", fields.map(({name, values}) =>
    values.length > 0 && element("datalist", {id: idOf("values", name)}, values.map(value => element("option", {value})))));
  fields.forEach(({name}) => {
    const input = byId(idOf("cell", name)), text = typed.get(name) ?? "", faulty = problem?.column === name;
    if (input.value != text) input.value = text;
    input.setAttribute("aria-invalid", faulty);
    draw(idOf("problem", name), faulty && problem.words);
  });
  const names = new Set(fields.map(field => field.name)), filled = [...typed].filter(([, text]) => text.trim());
  const entry = ([name, text]) => [element("dt", {}, named(name)), element("dd", {dir: "auto"}, text)];
  draw("printed", [...names].filter(name => typed.get(name)?.trim()).map(name => entry([name, typed.get(name)])));
  draw("left-over", filled.filter(([name]) => !names.has(name)).map(([name, text]) =>
    softly("This model does not read ", named(name), ", so this is left out: ", element("bdi", {}, text))));
  draw("row-problem", problem && !names.has(problem.column) && problem.words);
  const usual = fields.some(field => field.kind != "cell") ? "or Ctrl+Enter" : "Leave out what is not known.";
  draw("hint", state.asked && !state.answer && !problem ? "The row has changed, so classify it again." : usual);
}

function drawAnswer() {
  const {answer, form} = state, verdict = answer?.verdict;
  byId("result").hidden = !answer;
  byId("why").hidden = !verdict;
  for (const id of ["result", "why"]) byId(id).setAttribute("aria-busy", state.waiting.has("answer"));
  if (!answer) return draw("prediction");
  const nothing = !verdict ? "No answer yet" : form.tags ? "No tags" : "Unsure";
  draw("prediction", verdict?.given.length ? joined(verdict.given.map(named)) : nothing);
  const doubt = verdict ? verdict.doubt : "The model has not learned any rows.";
  const next = form.learns && !answer.blank && !verdict?.given.length ? " If you know the answer, teach it below." : "";
  draw("doubt", doubt && line(doubt, next));
  draw("chances", verdict?.likeliest.map(({label, probability}) => element("tr", {},
    element("th", {class: "tb-name", scope: "row"}, named(label)),
    element("td", {class: "tb-meter", style: `--w:${100 * probability}%`}, percent(probability)))));
  draw("gaps", gapsOf(answer));
  if (verdict && drawn.get(byId("evidence")) !== verdict.evidence) {
    drawn.set(byId("evidence"), byId("evidence").innerHTML = verdict.evidence);
  }
}

const andMore = count => count > 0 && ` and ${count.toLocaleString("en")} more`;

function gapsOf({verdict, notes, empty, blank}) {
  const several = state.form.fields.length > 1;
  const gaps = (verdict?.gaps ?? []).map(({column, silent, values, more, nearest}) => line(
    silent ? "No evidence from " : "The model does not know ", quotes(values), andMore(more), several && [" in ", named(column)], ". ",
    nearest !== null && button(`use-${column}`, () => useValue(column, nearest), ["Use ", quotes([nearest])])));
  return [
    gaps.length + notes.length > 0 && message("", gaps, notes.map(note => line(note))),
    empty.length > 0 && !blank
      && softly("Left empty: ", joined(empty.slice(0, MOST_EMPTY).map(named)), andMore(empty.length - MOST_EMPTY), "."),
  ];
}

const asTaught = label => listed(label).length ? quotes(listed(label)) : "having no tags";

function drawTeaching() {
  const {answer, form, chosen} = state, noun = form.tags ? "tag" : "class";
  byId("teaching").hidden = !answer?.lesson;
  if (!answer?.lesson) return;
  byId("picker").hidden = answer.blank;
  draw("question", form.tags ? "Which tags are right?" : "Which class is right?");
  const earlier = answer.lesson.label;
  draw("guidance", answer.blank ? softly("There is nothing to teach. Fill in the row first.") : [
    earlier !== null && softly("This row was taught as ", asTaught(earlier), ". A new lesson replaces that one."),
    form.tags && softly("Choose all the tags that fit. The model learns that the others do not."),
  ]);
  const isChosen = label => chosen?.includes(label) ?? false;
  const title = label => [named(label), !form.labels.includes(label) && element("small", {}, " (new)")];
  const likeliest = answer.verdict?.likeliest.map(each => each.label) ?? [];
  draw("chosen", form.tags && chosen?.map(label => button(idOf("chosen", label), () => {
    toggle(label);
    show(byId(idOf("offered", label)) ? idOf("offered", label) : "search");
  }, [title(label), " ×"], {"aria-label": `Remove ${label}`})));
  if (form.tags) {
    draw("offered", likeliest.filter(label => !isChosen(label)).map(label => button(idOf("offered", label), () => {
      toggle(label);
      show(idOf("chosen", label));
    }, ["+ ", named(label)], {"aria-label": `Add ${label}`})),
    !chosen?.length && button("no-tags", toggleNoTags, "No tags", {"aria-pressed": chosen !== null}));
  } else {
    draw("offered", [...new Set([...likeliest, ...chosen ?? []])].map(label =>
      button(idOf("offered", label), () => toggle(label), title(label), {"aria-pressed": isChosen(label)})));
  }
  drawSearch(noun);
  draw("teach", chosen ? ["Teach it as ", asTaught(chosen)] : `Choose a ${noun} to teach`);
  byId("teach").setAttribute("aria-disabled", !canTeach());
}

function drawSearch(noun) {
  const {naming, form} = state, sought = state.search.trim(), matches = sought ? matchingLabels() : [];
  const choice = (kind, label, content) => button(idOf(kind, label), () => pick(label), content);
  draw("search-label", form.labels.length ? `Find another ${noun}, or name a new one` : `Name a ${noun}`);
  if (byId("search").value != state.search) byId("search").value = state.search;
  const isNew = sought && !naming && !form.labels.some(label => String(label) == sought);
  draw("matches", !naming && matches.slice(0, MOST_MATCHES).map(label => choice("match", label, named(label))),
    !naming && matches.length > MOST_MATCHES && element("small", {}, andMore(matches.length - MOST_MATCHES)),
    isNew && button("name-new", nameLabel, [`New ${noun} `, quotes([sought]), "…"]));
  if (!naming || naming.words) return draw("naming", naming && message("bad", line(naming.words)));
  const {label, known, similar} = naming, use = each => choice("named", each, ["Use ", quotes([each])]);
  draw("naming", message("",
    known ? line(`The model has that ${noun} already, as `, quotes([label]), ".")
      : line(`The model has no ${noun} `, quotes([label]), ". ", similar.length ? "Is it a slip for one that it has?" : "Check the spelling."),
    element("div", {class: "choices"}, similar.map(use),
      known ? use(label) : choice("named", label, ["Add ", quotes([label]), ` as a new ${noun}`]))));
}

// Write a lesson's row in short, with the cells that the model reads first. A message goes by its subject.
function rowInShort(row) {
  if (row === null || typeof row != "object") return cut(String(row), 120);
  const written = cell => typeof cell != "object" ? String(cell) : (Array.isArray(cell) ? cell : Object.keys(cell)).join(", ");
  if (Array.isArray(row)) return cut(written(row), 120);
  if ("message_id" in row && row.subject) return cut(`${row.subject} · ${row.body}`, 120);
  const read = state.form.fields.map(field => field.name).filter(name => Object.hasOwn(row, name));
  const names = (read.length ? read : Object.keys(row)).filter(name => row[name] !== null && row[name] !== "");
  const cells = names.map(name => state.form.fields.length == 1 && names.length == 1 ? written(row[name]) : `${name}: ${cut(written(row[name]), 60)}`);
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
  const offer = (route, caption) => line(button(`${route}-told`, () => change(route, state.outcome.lesson, place), caption));
  if (status == "refused") return message("bad", line(learning ? "Not taught. " : "Not undone. ", words), about);
  if (status == "lost") {
    const unknown = `No reply came, so it is not known whether the lesson was ${learning ? "taken" : "undone"}. `;
    const seen = learning ? "So far it is not among the recent lessons. " : "So far it is still among the recent lessons. ";
    return message("", line(unknown, checked ? seen : "The recent lessons will show it once the server answers. ", "It is safe to try again."),
      about, offer(learning ? "learn" : "forget", "Try again"));
  }
  const settled = fromList && line("The reply was lost, but the list of lessons shows that it was done.");
  if (!learning) {
    const rest = stillCounted ? "is erased, but the model counts it until it is trained again." : "is forgotten.";
    return message(stillCounted ? "" : "good", line(element("b", {}, "Undone."), " The lesson ", quotes(listed(lesson.label)), ` ${rest}`),
      about, settled, !stillCounted && offer("learn", "Teach it again"));
  }
  const {given, chances} = outcome, labels = listed(lesson.label), took = !given || sameLabels(given, labels);
  const replaced = (lesson.earlier ?? null) !== null && !sameLabels(listed(lesson.earlier), labels);
  const now = given && (given.length ? ["answers ", quotes(given)] : state.form.tags ? "gives no tags" : "is unsure");
  return message(took ? "good" : "",
    line(element("b", {}, "Taught as ", asTaught(labels)), replaced && [", in place of ", asTaught(lesson.earlier)], "."),
    about, settled, chances && movesOf(chances),
    given && (took ? line("The model now ", now, ".") : line("That was not enough: the model ", sameLabels(given, lesson.was ?? []) ? "still " : "now ", now, ". Teach it more rows like this one.")),
    offer("forget", "Undo"));
}

function movesOf({before, after}) {
  const move = (from, to) => percent(from) == percent(to) ? `stayed at ${percent(to)}.` : `went from ${percent(from)} to ${percent(to)}.`;
  if (typeof after == "number") return line("Its probability ", move(before, after));
  return Object.keys(after).map(tag => line(quotes([tag]), " ", move(before[tag], after[tag])));
}

function drawLessons() {
  const {lessons, form, waiting} = state;
  byId("recent").hidden = !form.learns;
  draw("lessons", lessons?.map(lesson => {
    const labels = listed(lesson.label), row = rowInShort(lesson.row);
    const undo = () => change("forget", state.lessons.find(each => each.id == lesson.id), "list-outcome");
    return element("li", {},
      element("div", {}, element("b", {}, labels.length ? joined(labels.map(named)) : "No tags"), element("bdi", {class: "tb-soft"}, row)),
      button(`undo-${lesson.id}`, undo, "Undo",
        {"aria-label": `Undo ${labels.join(", ")}: ${row}`, "aria-disabled": waiting.has(lessonTopic(lesson.id))}));
  }));
  draw("list-end", state.listProblem && element("p", {class: "problem"}, state.listProblem),
    lessons?.length === 0 && softly("There are none."), state.older && line(button("older", showOlder, "Show older lessons")));
}
