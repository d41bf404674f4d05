// The list of tests. A search covers all tests, but rows are shown a page at a time.
// Their text is inserted only as text, never as HTML.
"use strict";

const PAGE = 100;
const RANKS = 5; // the good states share the last
const STATES = [ "failed", "error", "timedout", "missed", "passed", "xfailed", "skipped" ];

const element = (id) => document.getElementById(id);
const data = JSON.parse(element("data").textContent);
const kinds = data.kinds.map(unpackKind);
const names = [];
let matches = []; // the numbers of rows

// The rows are one flat array, since an object for each of a million tests would be slow. The order
// of their fields, and of a kind's, must match the code that writes the page's data.
const [KIND, HUNDREDTHS, SHARED, REST, OUTPUT, FIELDS] = [ 0, 1, 2, 3, 4, 5 ];
const field = (row, which) => data.rows[row * FIELDS + which];
const kindOf = (row) => kinds[field(row, KIND)];

function unpackKind([ suite, state, tags, attempts, why, cause, known, origin ])
{
    const text = data.texts;
    return {
        suite : text[suite],
        state : text[state],
        rank : Math.min(STATES.indexOf(text[state]), RANKS - 1),
        tags : text[tags],
        why : text[why],
        known : text[known],
        origin : text[origin],
        count : 0,
        attempts,
        cause,
    };
}

// Returns the rows in the order in which they are shown: the bad tests first.
function unpackRows()
{
    const ranked = Array.from({length : RANKS}, () => []);
    for (let row = 0, name = ""; row * FIELDS < data.rows.length; row++) {
        name = name.slice(0, field(row, SHARED)) + field(row, REST);
        names.push(name);
        kindOf(row).count++;
        ranked[kindOf(row).rank].push(row);
    }
    return [].concat(...ranked);
}

const rows = unpackRows();

function testAt(row)
{
    return {
        ...kindOf(row),
        node : kindOf(row).suite + names[row],
        seconds : field(row, HUNDREDTHS) / 100,
        output : field(row, OUTPUT),
    };
}

function make(tag, properties, ...children)
{
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
}

function makeRow(test)
{
    const link = make("a", {href : "#tests"}, make("code", {textContent : test.node}));
    link.dataset.node = test.node;
    const note = [ test.tags, test.why ].filter(Boolean).join(" · ");
    return make("tr", {}, make("td", {className : `state ${test.state}`}, test.state),
                make("td", {}, link, make("small", {}, note)),
                make("td", {className : "number"}, test.attempts || ""),
                make("td", {className : "number"}, test.seconds.toFixed(2)));
}

function showMore()
{
    const shown = element("rows").childElementCount;
    element("rows").append(...matches.slice(shown, shown + PAGE).map(testAt).map(makeRow));
    element("more").hidden = shown + PAGE >= matches.length;
}

// A word is in a test's ID, its tags or its message.
function searcher(word)
{
    const pattern = new RegExp(word.replace(/[^\w]/g, "\\$&"), "i");
    const inKind = kinds.map((kind) => pattern.test(`${kind.suite} ${kind.tags} ${kind.why}`));
    const spans = word.includes(":");
    return (row) => inKind[field(row, KIND)] ||
                    pattern.test(spans ? kindOf(row).suite + names[row] : names[row]);
}

function hasLabel(kind, label)
{
    return kind.state === label || kind.tags.split(" ").includes(label);
}

function filter()
{
    const searchers = element("search").value.split(/\s+/).filter(Boolean).map(searcher);
    const labels = [...element("states").querySelectorAll(":checked") ].map((box) => box.value);
    const suite = element("suite").value;
    const cause = Number(element("cause").value);
    const isChosen =
        kinds.map((kind) => (!suite || kind.suite === suite) && (!cause || kind.cause === cause) &&
                            (!labels.length || labels.some((label) => hasLabel(kind, label))));
    matches =
        rows.filter((row) => isChosen[field(row, KIND)] && searchers.every((has) => has(row)));
    const [found, all] = [ matches, rows ].map((list) => list.length.toLocaleString("en"));
    element("count").textContent = `${found} of ${all} tests`;
    element("rows").replaceChildren();
    showMore();
}

function openTest(node)
{
    const row =
        rows.find((each) => node.length === kindOf(each).suite.length + names[each].length &&
                            node === kindOf(each).suite + names[each]);
    if (row === undefined)
        return;
    const test = testAt(row);
    const attempts = test.attempts > 1 ? `${test.attempts} attempts` : "";
    const outcome = [ test.state, test.tags, attempts, `${test.seconds.toFixed(2)} s` ];
    const facts = [
        outcome.filter(Boolean).join(" · "), test.why, test.known,
        test.origin && `from ${test.origin}`
    ];
    element("test-node").textContent = test.node;
    element("test-facts")
        .replaceChildren(...facts.filter(Boolean).map((fact) => make("li", {}, fact)));
    element("test-output").textContent = test.output || "No output was kept.";
    element("test").showModal();
    element("test-output").scrollTop = 0;
}

function onClick(event)
{
    const {node, suite, cause} = (event.target.closest("a") || {dataset : {}}).dataset;
    if (node) {
        event.preventDefault();
        openTest(node);
    } else if (suite || cause) {
        element("filters").reset();
        element("suite").value = suite || "";
        element("cause").value = cause || "";
        filter();
    } else if (event.target === element("test")) {
        element("test").close(); // the backdrop
    }
}

function fillFilters()
{
    for (const suite of [...new Set(kinds.map((kind) => kind.suite))].sort())
        element("suite").add(new Option(suite, suite));
    data.causes.forEach((name, index) => element("cause").add(new Option(name, index + 1)));
    for (const label of [...STATES, "flaky", "known", "quarantined"]) {
        const count = kinds.reduce((sum, kind) => sum + hasLabel(kind, label) * kind.count, 0);
        const box = make("input", {type : "checkbox", value : label});
        if (count > 0)
            element("states").append(
                make("label", {}, box, `${label} ${count.toLocaleString("en")}`));
    }
}

fillFilters();
filter();
document.addEventListener("click", onClick);
element("more").addEventListener("click", showMore);
element("filters").addEventListener("input", filter);
element("filters").addEventListener("reset", () => setTimeout(filter));
element("filters").addEventListener("submit", (event) => event.preventDefault());
