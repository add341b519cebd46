"use strict";
// Users' text only ever goes into textContent or value. The evidence comes escaped from the server.
const byId = id => document.getElementById(id);
const element = (tag, properties, ...children) => {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
};
let labels = [], shown = null;

async function call(path, body) {
  const token = byId("token").value.trim(), headers = token ? {authorization: `Bearer ${token}`} : {};
  const response = await fetch(path, body ? {method: "POST", headers, body: JSON.stringify(body)} : {headers});
  byId("sign-in").hidden = response.status != 401;
  if (response.status == 401) {
    byId("token").focus();
    throw new Error(token ? "That is not the server's token." : "");
  }
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

const guarded = work => async event => {
  event?.preventDefault();
  byId("problem").textContent = "";
  try {
    await work();
  } catch (error) {
    byId("problem").textContent = error.message;
  }
};

function field([name, cell], number) {
  const input = element(cell["x-text"] ? "textarea" : "input", {autocomplete: "off", dir: "auto"});
  const label = element("label", {className: cell["x-text"] ? "text" : ""}, element("bdi", {}, name), input);
  input.dataset.column = name;
  if (cell.maxItems) input.placeholder = `[0.1, -0.2, …] (${cell.maxItems} numbers)`;
  if (cell.examples) {
    input.setAttribute("list", `values-${number}`);
    label.append(element("datalist", {id: `values-${number}`}, ...cell.examples.map(value => new Option(value))));
  }
  return label;
}

async function start() {
  const {paths, components: {schemas}} = await call("openapi.json");
  const cells = Object.entries(schemas.Cells.properties), several = schemas.Label.type == "array";
  if (schemas.Cells["x-keys"]) cells.push(["Keys, one on each line", {"x-text": true}]);
  byId("cells").replaceChildren(...cells.map(field));
  if (schemas.Cells["x-keys"]) byId("cells").lastChild.querySelector("textarea").dataset.keys = "yes";
  labels = (schemas.Label.items ?? schemas.Label).examples;
  byId("label").multiple = several;
  byId("label").replaceChildren(...labels.map(label => new Option(label)));
  byId("question").textContent = several ? "The right labels" : "The right class";
  byId("hint").textContent = byId("cells").querySelector("textarea") ? "or Ctrl+Enter" : "Leave out what is not known.";
  byId("correct").hidden = !paths["/learn"];
  byId("row").hidden = false;
  byId("cells").querySelector("[data-column]")?.focus();
}

function typedRow() {
  const inputs = [...document.querySelectorAll("[data-column]")].filter(input => input.value.trim());
  return Object.fromEntries(inputs.flatMap(({dataset, value}) =>
    dataset.keys ? value.split("\n").filter(Boolean).map(key => [key.trim(), true]) : [[dataset.column, value]]));
}

// Rounding never turns a doubt into a certainty.
const percent = p => p < 0.001 ? "<0.1%" : p > 0.999 ? ">99.9%" : `${(100 * p).toFixed(1)}%`;

function chance([label, probability]) {
  const meter = element("td", {className: "tb-meter"}, percent(probability));
  meter.style.setProperty("--w", `${100 * probability}%`);
  return element("tr", {}, element("th", {className: "tb-name", scope: "row"}, element("bdi", {}, label)), meter);
}

async function show() {
  const rows = [shown.row];
  const [answer, evidence] = await Promise.all([call("predict", {rows, top: 8}), call("page/evidence", {rows})]);
  const [{prediction, probabilities}] = answer.predictions, given = [prediction ?? "unsure"].flat();
  byId("prediction").textContent = given.join(", ") || "No label";
  byId("chances").replaceChildren(...Object.entries(probabilities).sort((a, b) => b[1] - a[1]).map(chance));
  byId("notes").textContent = (answer.notes ?? []).join(" ");
  byId("evidence").innerHTML = evidence.html;
  byId("result").hidden = byId("why").hidden = false;
  return given;
}

async function classify() {
  // The row's ID makes a second correction replace the first.
  shown = {row: typedRow(), id: `page-${crypto.getRandomValues(new BigUint64Array(2)).join("-")}`};
  byId("taught").textContent = "";
  byId("undo").hidden = byId("result").hidden = byId("why").hidden = true;
  const given = await show();
  byId("result").scrollIntoView({block: "nearest"});  // on a phone it lies below a long form
  [...byId("label").options].forEach((option, k) => option.selected = given.includes(labels[k]));
}

async function teach() {
  const chosen = [...byId("label").selectedOptions].map(option => labels[option.index]);
  const label = byId("label").multiple ? chosen : chosen[0];
  const {rows} = await call("learn", {rows: [shown.row], labels: [label], ids: [shown.id]});
  await show();
  byId("taught").textContent = `Learned. The model holds ${rows.toLocaleString("en")} rows.`;
  byId("undo").hidden = false;
}

async function undo() {
  await call("forget", {ids: [shown.id]});
  await show();
  byId("taught").textContent = "Forgotten.";
  byId("undo").hidden = true;
  byId("label").focus();
}

byId("sign-in").onsubmit = guarded(start);
byId("row").onsubmit = guarded(classify);
byId("row").onkeydown = event => {
  if (event.key == "Enter" && (event.ctrlKey || event.metaKey)) byId("row").requestSubmit();
};
byId("correct").onsubmit = guarded(teach);
byId("undo").onclick = guarded(undo);
guarded(start)();
