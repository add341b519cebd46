// This is all that the page knows. Actions change it, and `render` draws it.
const state = {
  token: "",
  signIn: null, // While the server wants a token, this is what to say of the last one.
  form: null, // The server describes the model's fields and labels.
  notice: "", // This is news of the model.
  offline: false,
  typed: new Map(), // This keeps each field's text, even if a later model lacks the field.
  asked: false, // It is true once a row has been classified.
  answer: null, // Any edit withdraws it, so it is always about the text on the screen.
  problem: null, // This has the words of an error, and the column that it is about, if any.
  chosen: null, // These are the labels to teach. An empty list means "no tags", and null no choice yet.
  search: "",
  naming: null, // This is what the server said of a new label's name.
  outcome: null, // This says what came of the latest lesson or Undo.
  lessons: null,
  older: null, // This is the path of the next page of lessons.
  listProblem: "",
  waiting: new Map(), // This has each request that is under way, by its topic.
};

// Rounding never turns a doubt into a certainty.
const percent = p => (p < 0.001 ? "under 0.1%" : p > 0.999 ? "over 99.9%" : `${(100 * p).toFixed(1)}%`);
const listed = label => (label === null ? [] : [label].flat());
const sameLabels = (a, b) => a.length == b.length && a.every(label => b.map(String).includes(String(label)));
// Say whether a lesson took the place of one with another label.
const hasReplaced = ({label, earlier = null}) => earlier !== null && !sameLabels(listed(earlier), listed(label));
const hasField = name => state.form.fields.some(field => field.name === name);
const lessonTopic = id => `lesson ${id}`;

function cut(text, most) {
  const letters = [
    ...text
      .slice(0, 20 * most)
      .trim()
      .replace(/\s+/g, " "),
  ];
  return letters.length > most ? `${letters.slice(0, most - 1).join("")}…` : letters.join("");
}

function canTeach() {
  const {answer, chosen, waiting} = state;
  if (!answer?.lesson || answer.blank || chosen === null) return false;
  return !waiting.has("answer") && !waiting.has(lessonTopic(answer.lesson.id));
}

// No class is ever chosen for the user. A lesson on tags speaks of them all, so it starts from those that the
// row was taught, or else from the given ones that are more likely right than wrong.
function firstChoice({form, lesson, verdict}) {
  if (!form.tags) return null;
  if (lesson && lesson.label !== null) return listed(lesson.label);
  const likely = verdict?.informed ? verdict.likeliest.filter(each => each.probability > 0.5) : [];
  const tags = likely.map(each => each.label).filter(label => verdict.given.includes(label));
  return tags.length ? tags : null;
}

// Return the labels that hold the search's words: an exact one first, and then those that start with them.
function matchingLabels() {
  const plain = text =>
    String(text)
      .normalize("NFKD")
      .replace(/[\u0300-\u036f]/g, "")
      .toLowerCase()
      .replace(/[\s_-]+/g, " ")
      .trim();
  const sought = plain(state.search),
    words = sought.split(" ");
  const rank = name => (name == sought ? 0 : name.startsWith(sought) ? 1 : 2);
  return state.form.labels
    .map(label => [label, plain(label)])
    .filter(([, name]) => words.every(word => name.includes(word)))
    .sort((a, b) => rank(a[1]) - rank(b[1]))
    .map(([label]) => label);
}
