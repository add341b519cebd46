// Talk to the server. A reply is used only while its request is the latest on its topic.
const PATIENCE = 30_000; // A request is given up after so many milliseconds.
const REFUSALS = {
  401: "The server needs its token.",
  403: "The server does not allow this.",
  408: "The request took too long to arrive. Try again.",
  413: "This is too long for the server. Shorten it.",
  507: "The server's disk is full, so nothing was changed. Tell whoever runs it.",
};

// A whole number that JavaScript would round stays a string, which the server reads as that number.
const exactly = (key, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? value) : value;

// Return {data}, or else a failure with its `words`. If that is `lost`, the server may have done the work.
async function send(path, body, signal) {
  const headers = state.token ? {authorization: `Bearer ${state.token}`} : {};
  const content = body ? {method: "POST", body: JSON.stringify(body)} : {};
  let status, data;
  try {
    const response = await fetch(path, {headers, signal, ...content});
    status = response.status;
    data = JSON.parse(await response.text(), exactly);
  } catch {
    // The connection broke, or a proxy answered in the server's place.
  }
  if (status == 200 && data) return {data};
  if (status in REFUSALS) return {status, words: REFUSALS[status]};
  if (data?.problem) return {status, words: data.problem, column: data.column};
  return {
    lost: true,
    words: status == 500 ? "The server failed on this request." : "The server did not answer.",
  };
}

function cancel(topic) {
  state.waiting.get(topic)?.controller.abort();
  state.waiting.delete(topic);
}

// Send a request in place of any earlier one on its topic, and show its `caption` meanwhile.
// Return null if the request was itself replaced or cancelled.
async function request(topic, caption, path, body) {
  cancel(topic);
  const own = {caption, token: state.token, controller: new AbortController()};
  const timer = setTimeout(() => own.controller.abort(), PATIENCE);
  state.waiting.set(topic, own);
  render();
  const reply = await send(path, body, own.controller.signal);
  clearTimeout(timer);
  if (state.waiting.get(topic) !== own) return null;
  state.waiting.delete(topic);
  if (!reply.lost) state.offline = false;
  if (reply.status == 401 && state.signIn === null && own.token == state.token) {
    askForToken(own.token ? "That is not the server's token." : "");
  }
  return reply;
}

// The token lasts as long as the tab does, unless the browser forbids storage.
function keepToken(token) {
  state.token = token;
  try {
    sessionStorage.setItem("token", token);
  } catch {}
}

function keptToken() {
  try {
    return sessionStorage.getItem("token") ?? "";
  } catch {
    return "";
  }
}

function askForToken(words) {
  keepToken("");
  state.signIn = words;
  show("token");
}
