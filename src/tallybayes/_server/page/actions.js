// These are the things that a person, or the passing of time, can do to the row and the choice of labels.

async function signIn(token) {
  if (!/^[ -~]+$/.test(token)) return askForToken("That is not the server's token.");
  keepToken(token);
  state.signIn = state.problem = null;
  await loadForm("Signing in…");
  if (state.form && state.signIn === null) showFirstField();
}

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
