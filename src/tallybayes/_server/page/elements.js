// Make elements. Users' text only ever goes into text nodes and attributes' values.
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
const controls = (...buttons) => element("p", {class: "controls"}, buttons);
const message = (tone, ...content) => element("div", {class: `message ${tone}`}, content);
// A name such as card_arrival may break after its underscores.
const named = label =>
  element(
    "bdi",
    {},
    cut(String(label), 120)
      .split(/(?<=_)/)
      .map((part, k) => [k > 0 && element("wbr", {}), part]),
  );
const joined = items => items.map((item, k) => [k ? ", " : "", item]);
const quotes = labels => joined(labels.map(label => ["“", named(label), "”"]));
const andMore = count => count > 0 && ` and ${count.toLocaleString("en")} more`;
const asTaught = label => (listed(label).length ? quotes(listed(label)) : "having no tags");

// Fill an element, unless it holds the same already, so that focus stays and nothing is announced twice.
function draw(id, ...content) {
  const place = byId(id),
    made = element("div", {}, content);
  if (drawn.get(place) === made.innerHTML) return;
  drawn.set(place, made.innerHTML);
  place.replaceChildren(...made.childNodes);
}
