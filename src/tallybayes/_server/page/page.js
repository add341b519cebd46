// Connect the page's fixed controls to the actions, and start.
const FOLLOW_EVERY = 3000; // The page looks for a changed model after so many milliseconds.
const SAME_SPOT = 16; // A finger that taps twice moves by fewer pixels.

const onSubmit = (id, action) =>
  byId(id).addEventListener("submit", event => {
    event.preventDefault();
    action();
  });
onSubmit("sign-in", () => {
  signIn(byId("token").value.trim());
  byId("token").value = "";
});
onSubmit("row", classify);
byId("row").onkeydown = event => {
  if (event.key == "Enter" && (event.ctrlKey || event.metaKey)) byId("row").requestSubmit();
};
byId("search").oninput = event => search(event.target.value);
// Enter chooses a label only if it is the one match. Otherwise it moves on to the choices.
byId("search").onkeydown = event => {
  if (event.key != "Enter" || event.isComposing || !state.search.trim()) return;
  event.preventDefault();
  const matches = matchingLabels(),
    exact = matches.find(label => String(label) == state.search.trim());
  if (exact !== undefined || matches.length == 1) pick(exact ?? matches[0]);
  else byId("matches").querySelector("button")?.focus();
};
byId("clear").onclick = clear;
byId("teach").onclick = teach;
// The second click of a double click may land on a button that has only just moved there.
let lastClick = null;
document.addEventListener(
  "click",
  event => {
    const near =
      lastClick &&
      Math.hypot(event.clientX - lastClick.clientX, event.clientY - lastClick.clientY) < SAME_SPOT;
    if (event.detail > 1 && near && event.target.closest("button[type=button]")) event.stopPropagation();
    lastClick = event;
  },
  {capture: true},
);
// A key that is held down must not press each button that the focus moves to.
document.addEventListener("keydown", event => {
  if (event.repeat && event.key == "Enter" && event.target.tagName != "TEXTAREA") event.preventDefault();
});
document.addEventListener("visibilitychange", followModel);
setInterval(followModel, FOLLOW_EVERY);

state.token = keptToken();
loadForm("Loading…").then(() => state.form && showFirstField());
