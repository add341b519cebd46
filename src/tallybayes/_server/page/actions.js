// These are the things that a person, or the passing of time, can do to the state.
const FIRST_LESSONS = 10,
  MOST_LESSONS = 1000;

async function signIn(token) {
  if (!/^[ -~]+$/.test(token)) return askForToken("That is not the server's token.");
  keepToken(token);
  state.signIn = state.problem = null;
  await loadForm("Signing in…");
  if (state.form && state.signIn === null) showFirstField();
}

// Following the model

async function loadForm(caption = "") {
  const reply = await request("form", caption, "page/form");
  if (reply?.data) {
    if (adopt(reply.data) && (state.answer || state.waiting.has("answer"))) ask(true);
  } else if (reply) {
    state.offline = reply.status != 401;
  }
  render();
}

// Take up a form, and return whether it is of another model than the last.
function adopt(form) {
  const old = state.form,
    replaced = old !== null && old.edition != form.edition;
  state.form = form;
  if (old?.revision != form.revision) loadLessons();
  if (!replaced) return false;
  state.notice = "The server has loaded a new model. What you typed is kept.";
  state.problem = state.naming = null;
  const kept = label => form.labels.includes(label) || !old.labels.includes(label);
  if (old.tags != form.tags || !state.chosen?.every(kept)) state.chosen = null;
  // The text of a model's only text column follows it to a new name.
  const [from, to] = [old, form].map(({fields}) =>
    fields.filter(field => field.kind == "text").map(field => field.name),
  );
  if (
    from.length == 1 &&
    to.length == 1 &&
    !hasField(from[0]) &&
    state.typed.has(from[0]) &&
    !state.typed.get(to[0])
  ) {
    state.typed.set(to[0], state.typed.get(from[0]));
    state.typed.delete(from[0]);
  }
  return true;
}

async function followModel() {
  if (document.hidden || state.signIn !== null || state.waiting.has("version") || state.waiting.has("form"))
    return;
  if (!state.form) return loadForm();
  const reply = await request("version", "", "page/version");
  if (reply.lost) state.offline = true;
  else if (reply.data && reply.data.revision != state.form.revision) loadForm();
  else if (reply.data && state.listProblem) loadLessons();
  render();
}

// Classifying

function edit(name, text) {
  state.typed.set(name, text);
  withdrawAnswer();
}

// Empty every field, so that no cell of one row is taught with the next.
function clear() {
  state.typed.clear();
  state.asked = false;
  withdrawAnswer();
  showFirstField();
}

function withdrawAnswer() {
  cancel("answer");
  cancel("name");
  Object.assign(state, {answer: null, problem: null, chosen: null, naming: null, search: ""});
  render();
}

// Ask about the row on the screen, which the page does `again` by itself when the model has changed.
// Return whether there is now an answer or a problem to show.
async function ask(again) {
  const typed = Object.fromEntries(state.typed),
    revision = state.form.revision;
  const reply = await request("answer", "Classifying…", "page/answer", {typed, again});
  if (!reply) return false;
  if (reply.data) {
    cancel("form"); // Its reply may be older than this one.
    // A new model may have moved the text, or this reply may be from before the model that the page has now.
    const overtaken = state.form.revision != revision && state.form.edition != reply.data.form.edition;
    if (overtaken || adopt(reply.data.form)) return ask(true);
    Object.assign(state, {answer: reply.data, problem: null, asked: true});
    state.chosen ??= firstChoice(reply.data);
  } else {
    if (reply.column !== undefined && !hasField(reply.column) && !again) {
      await loadForm(); // The cell is of a model that the page has not seen yet.
      return ask(true);
    }
    state.answer = null;
    state.problem = {
      column: reply.column,
      words: reply.lost ? `${reply.words} Press Classify to try again.` : reply.words,
    };
  }
  render();
  return true;
}

async function classify() {
  state.notice = "";
  if (state.outcome?.status == "refused") state.outcome = null;
  if (!(await ask(false)) || state.signIn !== null) return;
  if (state.problem) showProblem();
  else show("prediction", "result");
}

function useValue(name, value) {
  edit(name, value);
  classify();
}

// Choosing labels

function search(text) {
  cancel("name");
  Object.assign(state, {search: text, naming: null});
  render();
}

// Choose a label, or take it back if it was chosen. A tag leaves the others as they are.
function toggle(label) {
  const chosen = state.chosen ?? [],
    others = state.form.tags ? chosen.filter(each => each !== label) : [];
  const next = chosen.includes(label) ? others : [...others, label];
  state.chosen = next.length ? next : null;
  render();
}

function toggleNoTags() {
  state.chosen = state.chosen ? null : [];
  render();
}

// Choose a label that was searched for or named.
function pick(label) {
  if (!state.chosen?.includes(label)) toggle(label);
  search("");
  show(state.form.tags ? "search" : idOf("offered", label));
}

async function nameLabel() {
  const reply = await request("name", "Checking the name…", "page/label", {name: state.search.trim()});
  if (!reply) return;
  state.naming = reply.data ?? {words: reply.words};
  show("naming");
}

// Teaching and taking back

async function teach() {
  if (!canTeach()) return;
  const {row, verdict, lesson} = state.answer,
    label = state.form.tags ? state.chosen : state.chosen[0];
  await change("learn", {id: lesson.id, row, label, earlier: lesson.label, was: verdict?.given}, "outcome");
}

// If the lesson is the one that was just taught, the page knows what it replaced.
function undoListed(id) {
  const {learning, lesson} = state.outcome ?? {},
    earlier = learning && lesson.id == id ? lesson.earlier : null;
  change("forget", {...state.lessons.find(each => each.id == id), earlier}, "list-outcome");
}

// Learn or forget a lesson, and tell of it in the element `place`. The lesson's ID makes it safe to repeat.
async function change(route, lesson, place) {
  const {id, row, label, weight} = lesson,
    learning = route == "learn";
  if (state.waiting.has(lessonTopic(id))) return;
  const body = {ids: [id], ...(learning ? {rows: [row], labels: [label], correct: weight !== 1} : {restore: true})};
  const focused = document.activeElement,
    started = performance.now();
  const reply = await request(lessonTopic(id), learning ? "Teaching…" : "Undoing…", route, body);
  const onScreen = state.answer?.lesson?.id == id;
  if (learning && onScreen && hasField(reply.column)) {
    state.outcome = null;
    state.problem = {column: reply.column, words: `Not taught. ${reply.words}`};
    return showProblem();
  }
  const outcome = {learning, lesson, place, started, ...outcomeOf(reply, learning, id)};
  // A late success leaves the news of a later request alone, but a failure is always told.
  if (outcome.status != "done" || !(state.outcome?.started > started)) state.outcome = outcome;
  if (outcome.status == "refused") return show(place);
  if (onScreen && !reply.lost) state.chosen = null;
  if ([focused, document.body].includes(document.activeElement)) show(place);
  loadLessons("Loading lessons…");
  await askAfter(outcome);
  if (document.activeElement.id == place) show(place); // The new answer may have pushed it out of view.
}

// Renew any answer on the screen after a change, and record what the model now says of the lesson's row.
async function askAfter(outcome) {
  const answered = (state.answer || state.waiting.has("answer")) && (await ask(true));
  if (answered && state.answer?.lesson?.id == outcome.lesson.id) outcome.given = state.answer.verdict?.given;
  render();
}

function outcomeOf(reply, learning, id) {
  if (reply.lost) return {status: "lost"};
  if (reply.data) return {status: "done", chances: reply.data.lessons?.[0]};
  // A lesson that is gone already needs no undoing.
  if (!learning && reply.status == 404) return {status: "done"};
  if (!learning && reply.status == 409) return {status: "done", stillCounted: true};
  return {
    status: "refused",
    words: reply.words.includes(id) ? "The model holds this row in another form." : reply.words,
  };
}

// Load the newest lessons, as many as are listed now, or else the next `older` ones.
async function loadLessons(caption = state.waiting.get("lessons")?.caption, older = false) {
  if (!state.form.learns) return;
  const count = Math.min(Math.max(state.lessons?.length ?? 0, FIRST_LESSONS), MOST_LESSONS),
    {outcome, answer} = state;
  const path = older ? state.older.slice(1) : `lessons?limit=${count}`;
  const reply = await request("lessons", caption, path);
  if (!reply) return;
  state.listProblem = reply.data ? "" : `The list may be out of date. ${reply.words}`;
  if (reply.data) {
    state.lessons = [...(older ? state.lessons : []), ...reply.data.lessons];
    state.older = reply.data.next;
    if (outcome && outcome == state.outcome && !older) settle(outcome);
    // Someone else may have taught or undone the row on the screen.
    const lesson = answer == state.answer && !state.waiting.has("answer") && answer?.lesson;
    if (lesson && isListed(lesson.id, lesson.label) === false) ask(true);
  }
  render();
}

// Say whether a lesson has this label, or is absent if that is null. The list may be too short to tell.
function isListed(id, label) {
  const found = state.lessons.find(each => each.id == id);
  if (!found) return state.older ? undefined : label === null;
  return label !== null && sameLabels(listed(found.label), listed(label));
}

// Check the news of a request against the list. One whose reply was lost may have been done, or may yet be.
// News that someone else has overtaken goes, since its button would act on their lesson.
function settle(outcome) {
  const {learning, lesson, status} = outcome,
    holds = isListed(lesson.id, learning ? lesson.label : null);
  if (status == "done" && holds === false) state.outcome = null;
  if (status != "lost") return;
  Object.assign(outcome, holds ? {status: "done", fromList: true} : {checked: learning || holds === false});
  if (holds) askAfter(outcome);
}

async function showOlder() {
  const first = state.lessons.length;
  await loadLessons("Loading lessons…", true);
  if (state.lessons[first]) show(`undo-${state.lessons[first].id}`);
}
