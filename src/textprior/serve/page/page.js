// Whatever comes from the user or the model enters the page as a text node, never as markup.
"use strict";

const SHOWN_CLASSES = 8;
const TYPING_PAUSE = 200; // milliseconds, before a field is looked up
const FAINTEST_MARK = 0.12; // of the strongest word's weight
const DATE_HINTS = { iso: "as 2024-03-31", epoch: "in seconds", "epoch-ms": "in milliseconds", sheet: "as a day number" };

const byId = (id) => document.getElementById(id);
const inputs = new Map(); // column → its control
const categoryColumns = new Set();
let token = null;
let pending = null;
let noveltyLimit = null;
let otherLabels = [];

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const isolated = (text) => element("bdi", {}, String(text));
const quiet = (...children) => element("p", { className: "quiet" }, ...children);
const percent = (share) => (share >= 0.9995 && share < 1 ? ">99.9%" : `${(100 * share).toFixed(1)}%`);
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const magnitude = (size) => (size < 100 ? size.toFixed(2) : size < 10_000 ? size.toFixed(0) : COMPACT.format(size));
const signed = (weight) => (weight <= -0.005 ? "−" : "+") + magnitude(Math.abs(weight));

// Routes lie below the page's own path, so that it works under a proxy's prefix.
async function call(route, options) {
  const headers = { "Content-Type": "application/json" };
  if (token !== null) headers.Authorization = `Bearer ${token}`;
  const response = await fetch(`${location.origin}${location.pathname.replace(/\/+$/, "")}/${route}`, { ...options, headers });
  const body = await response.json().catch(() => null);
  if (response.ok && body) return body;
  throw { status: response.status, detail: `The server answered ${response.status}.`, ...body };
}

function fail(problem) {
  let message = problem.detail ?? "The server cannot be reached. Check that it is running.";
  if (problem.status === 401) {
    message = token === null ? "" : "That token is wrong.";
    byId("row").hidden = true;
    byId("unlock").hidden = false;
    byId("token").select();
    byId("token").focus();
  }
  message = message.replace(/^In rows\[0\], the/, "The");
  const input = inputs.get(problem.field);
  if (!input) {
    byId("error").textContent = message;
    return;
  }
  noteOf(input).replaceChildren(element("span", { className: "error", role: "alert" }, message));
  input.setAttribute("aria-invalid", "true");
  input.focus();
}

const noteOf = (input) => byId(`${input.id}-note`);

function clearError(input) {
  input.removeAttribute("aria-invalid");
  noteOf(input).querySelector(".error")?.remove();
}

// Shows how the model reads a category field and what it may hold. Resolves to the cell to send.
async function lookUp(column) {
  const input = inputs.get(column);
  const text = input.value;
  const { is_list: isList, values, commonest } = await call(`field?${new URLSearchParams({ name: column, text })}`);
  const names = values.map(({ name }) => name);
  if (input.value === text) {
    const chips = values.map(({ name, seen }) =>
      element("span", { className: seen ? "value" : "value unknown" }, isolated(name), seen ? "" : " (unknown)"),
    );
    const needsNote = isList || values.length > 1 || values.some(({ seen }) => !seen);
    noteOf(input).replaceChildren(...(needsNote ? chips : []));
    input.parentElement.classList.toggle("list", isList);
    suggest(input, commonest, isList ? input.dataset.separator : null, names);
  }
  return names.length ? names : null;
}

// In a list, each suggestion follows the values that are already typed.
function suggest(input, commonest, separator, typedNames) {
  let typed = "";
  if (separator) {
    typed = input.value.slice(0, 1 + Math.max(input.value.lastIndexOf(separator.trim() || separator), input.value.lastIndexOf(",")));
    typed += input.value.slice(typed.length).match(/^\s*/)[0];
  }
  const offered = separator ? commonest.filter((name) => !typedNames.includes(name)) : commonest;
  input.list.replaceChildren(...offered.map((name) => element("option", { value: typed + name })));
  if (commonest.length) input.placeholder = `e.g. ${separator ? commonest.slice(0, 2).join(separator) : commonest[0]}`;
}

function control(tag, column, hint, properties) {
  const id = `column-${inputs.size}`;
  const input = element(tag, { id, dir: "auto", ...properties });
  inputs.set(column, input);
  input.setAttribute("aria-describedby", `${id}-note`);
  input.addEventListener("input", () => clearError(input));
  const label = element("label", { htmlFor: id }, isolated(column), element("span", { className: "quiet" }, hint && ` ${hint}`));
  return element("div", {}, label, input, element("div", { id: `${id}-note`, className: "note" }));
}

const field = (column, hint) => control("input", column, hint, { autocapitalize: "off", autocomplete: "off", spellcheck: false });

function categoryField(column, separator) {
  const made = field(column, "");
  const input = inputs.get(column);
  made.append(element("datalist", { id: `${input.id}-list` }));
  input.setAttribute("list", `${input.id}-list`);
  input.dataset.separator = separator ?? ", ";
  categoryColumns.add(column);
  let timer;
  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => lookUp(column).catch(() => {}), TYPING_PAUSE); // Predict reports a failure
  });
  return made;
}

function buildForm({ kind, classes, columns, estimate }) {
  const { text, meta } = columns;
  const separators = new Map(Object.entries(columns.multi));
  const rows = text.length > 1 ? 3 : 6;
  byId("texts").append(...text.map((column) => control("textarea", column, "", { rows })));
  byId("fields").append(
    ...meta.map((column) => categoryField(column, separators.get(column))),
    ...Object.entries(columns.number ?? {}).map(([column, mark]) => field(column, `as 12${mark}5`)),
    ...Object.entries(columns.date ?? {}).map(([column, form]) => field(column, DATE_HINTS[form] ?? `as ${form}`)),
    ...Object.entries(columns.embedding ?? {}).map(([column, length]) => field(column, `${length} numbers, as [0.1, -0.2, …]`)),
  );
  const blanks = inputs.size > text.length ? " Leave a field blank if you do not know it." : "";
  const answers = estimate ? "predicts a number" : `has ${classes.length} labels`;
  byId("about").textContent = `This ${kind} model ${answers}.${blanks}`;
}

async function connect() {
  try {
    const model = await call("model");
    if (!inputs.size) buildForm(model);
    noveltyLimit = model.novelty_limit ?? null;
    otherLabels = model.other ?? [];
    byId("unlock").hidden = true;
    byId("row").hidden = false;
    byId("error").textContent = "";
    inputs.values().next().value.focus();
    await Promise.all([...categoryColumns].map(lookUp));
  } catch (problem) {
    fail(problem);
  }
}

// Each row is { name, share of the bar (negative for against), figure, given }.
function bars(rows) {
  const table = element("table", {});
  for (const { name, share, figure, given } of rows) {
    const bar = element("div", { className: share < 0 ? "bar against" : "bar" });
    bar.style.width = `${100 * Math.abs(share)}%`;
    const cells = [element("th", { scope: "row" }, ...name), element("td", {}, bar), element("td", {}, figure)];
    table.append(element("tr", { className: given ? "given" : "" }, ...cells));
  }
  return table;
}

function probabilities(answer, given) {
  const rows = Object.entries(answer.probabilities)
    .map(([name, share]) => ({ name: [isolated(name)], share, figure: percent(share), given: given.includes(name) }))
    .sort((one, other) => other.given - one.given || other.share - one.share);
  const rest = rows.splice(Math.max(SHOWN_CLASSES, given.length));
  const more = element("details", {}, element("summary", {}, `${rest.length} more`), bars(rest));
  return [element("h3", {}, "Probabilities"), bars(rows), rest.length ? more : ""];
}

function marked({ text, words }, strongest, floor) {
  const characters = Array.from(text); // positions count code points
  const passage = element("p", { className: "marked", dir: "auto", tabIndex: 0 });
  let at = 0;
  for (const { start, end, weight } of words) {
    const strength = (Math.abs(weight) - floor) / (strongest - floor || 1);
    if (strength < FAINTEST_MARK || end <= at) continue;
    const from = Math.max(start, at); // a tokenizer may cut one character into several tokens
    const word = characters.slice(from, end).join("");
    const mark = element("mark", { className: weight < 0 ? "against" : "", title: signed(weight) }, word);
    mark.style.setProperty("--depth", (0.1 + 0.45 * strength).toFixed(2));
    passage.append(characters.slice(at, from).join(""), mark);
    at = end;
  }
  passage.append(characters.slice(at).join(""));
  return passage;
}

function reasons(why, label, kind) {
  const attention = kind === "attention";
  const weights = why.texts.flatMap(({ words }) => words.map(({ weight }) => Math.abs(weight))).sort((a, b) => a - b);
  // Every word gets some attention; only more than most get is worth a mark.
  const floor = attention && weights.length > 1 ? weights[(weights.length - 1) >> 1] : 0;
  const passages = why.texts.filter(({ text }) => text.trim()).flatMap((text) => [
    why.texts.length > 1 ? quiet(isolated(text.column)) : "",
    marked(text, weights.at(-1), floor),
  ]);
  const key = attention
    ? quiet(element("mark", {}, "Marked"), " words got the most attention, which is not proof that they were the cause.")
    : quiet("Words speak ", element("mark", {}, "for"), " or ", element("mark", { className: "against" }, "against"), " it.");

  const parts = Object.entries(why.fields).map(([column, { values, seen, weight }]) => [
    column, values.length ? values.join(", ") + (seen ? "" : " (unknown)") : "(blank)", weight,
  ]);
  if (!attention) {
    const total = (words) => words.reduce((sum, { weight }) => sum + weight, 0);
    parts.unshift(...why.texts.map(({ column, words }) => [column, "all words", total(words)]));
    parts.push(["base", "any row", why.base]);
  }
  const largest = Math.max(...parts.map(([, , weight]) => Math.abs(weight))) || 1;
  const rows = parts.map(([column, value, weight]) => ({
    name: [isolated(column), " ", element("bdi", { className: "quiet" }, value)],
    share: weight / largest,
    figure: signed(weight),
  }));
  const title = element("h3", {}, why.given === false ? "Why not " : "Why ", isolated(label));
  return [title, ...passages, passages.length ? key : quiet("The text is empty."), bars(rows)];
}

// The steps of a path in a tree, each with the chance that the path is right down to there.
function steps(answer) {
  const rows = [];
  for (let level = 1; answer[`level_${level}`] != null; level += 1) {
    const share = answer[`confidence_${level}`];
    const given = level <= answer.accepted_levels;
    const note = element("span", { className: "quiet" }, given ? " accepted" : "");
    rows.push({ name: [`${level}. `, isolated(answer[`level_${level}`]), note], share, figure: percent(share), given });
  }
  return rows.length ? [element("h3", {}, "Levels"), bars(rows)] : [];
}

function stepReasons(why, kind) {
  const summary = element("summary", {}, `Level ${why.level}: why `, isolated(why.label));
  return element("details", {}, summary, ...reasons(why, why.label, kind).slice(1));
}

function acceptance({ accepted, accepted_levels: levels }, isOutside) {
  if (isOutside) return "Not accepted.";
  if (accepted) return "Accepted.";
  return levels ? `Accepted down to level ${levels}.` : "Not accepted: under the threshold.";
}

function showEstimate(answer) {
  const shown = (value) => value.toLocaleString("en", Math.abs(value) < 1000 ? { maximumSignificantDigits: 4 } : { maximumFractionDigits: 0 });
  const range = `From ${shown(answer.low)} to ${shown(answer.high)}, a range that holds 80% of true values.`;
  byId("verdict").replaceChildren(element("h2", {}, shown(answer.prediction)), element("p", {}, range));
  byId("details").replaceChildren(...reasons(answer, "a higher value", answer.kind));
}

function showLabels(answer) {
  const several = Array.isArray(answer.prediction);
  const explained = [answer, ...(answer.other_labels ?? [])];
  // JSON drops the ".0" of a label such as 2.0, which the keys of `probabilities` keep.
  const names = Object.keys(answer.probabilities);
  const nameOf = (label) => names.find((name) => name === String(label)) ?? names.find((name) => Number(name) === label);
  const given = [answer.prediction].flat().map(nameOf);
  const labels = given.length ? given.flatMap((name, place) => [place ? ", " : "", isolated(name)]) : ["No label"];
  const isOther = otherLabels.includes(given[0]);
  const isOutside = isOther || (noveltyLimit !== null && answer.novelty > noveltyLimit);
  const title = isOutside ? ["None of these"] : labels;
  const nearest = isOutside ? [isOther ? "Predicted as " : "The nearest class is ", ...labels, ". "] : [];
  const notes = [`Confidence ${percent(answer.confidence)}${several ? " that this whole answer is right" : ""}.`];
  if ("expected" in answer) notes.push(`Expected value ${answer.expected.toFixed(2)}.`);
  if (answer.novelty != null) notes.push(`Novelty ${percent(answer.novelty)}.`);
  if ("accepted" in answer) notes.push(acceptance(answer, isOutside));
  byId("verdict").replaceChildren(element("h2", {}, ...title), element("p", {}, ...nearest, notes.join(" ")));
  byId("details").replaceChildren(
    ...steps(answer),
    ...probabilities(answer, given),
    ...explained.flatMap((why) => reasons(why, why.label ?? given[0], answer.kind)),
    ...(answer.levels ?? []).map((why) => stepReasons(why, answer.kind)),
  );
}

function show(answer) {
  ("low" in answer ? showEstimate : showLabels)(answer);
  if (byId("answer").offsetTop > byId("ask").offsetTop) byId("answer").scrollIntoView(); // on a phone
}

// The answer is "current", "waiting" for the server, or "stale" since the row was edited.
function setState(state) {
  const messages = { current: "", waiting: "Predicting…", stale: "The row has changed. Predict again." };
  byId("answer").dataset.state = state;
  byId("result").setAttribute("aria-busy", state === "waiting");
  byId("state").textContent = messages[state];
  byId("predict").textContent = state === "waiting" ? "Predicting…" : "Predict";
}

async function currentRow() {
  const cells = [...inputs].map(async ([column, { value }]) => [
    column,
    value && categoryColumns.has(column) ? await lookUp(column) : value || null,
  ]);
  return Object.fromEntries(await Promise.all(cells));
}

async function predict() {
  pending?.abort();
  const { signal } = (pending = new AbortController());
  inputs.forEach(clearError);
  byId("error").textContent = "";
  setState("waiting");
  try {
    const body = JSON.stringify({ rows: [await currentRow()] });
    show((await call("explain", { method: "POST", body, signal })).rows[0]);
  } catch (problem) {
    if (signal.aborted) return;
    byId("verdict").replaceChildren(); // an earlier answer must not pass for this row's
    byId("details").replaceChildren();
    fail(problem);
  }
  setState("current");
}

byId("unlock").addEventListener("submit", (event) => {
  event.preventDefault();
  token = byId("token").value.trim();
  if (/^[!-~]+$/.test(token)) connect();
  else fail({ status: 401, detail: "" }); // no header could carry it
});
byId("row").addEventListener("submit", (event) => {
  event.preventDefault();
  predict();
});
byId("row").addEventListener("input", () => {
  pending?.abort(); // its answer would be for the row as it was
  setState(byId("verdict").hasChildNodes() ? "stale" : "current");
});
byId("row").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    predict();
  }
});
connect();
