// Teach lessons and take them back, and keep their list in step with the server.
const FIRST_LESSONS = 10,
  MOST_LESSONS = 1000;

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
