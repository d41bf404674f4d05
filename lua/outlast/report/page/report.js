// The list of tests. A search covers all tests, but rows are shown a page at a time.
// Their text is inserted only as text, never as HTML.
"use strict";

const PAGE = 100;
const STATES = [ "failed", "error", "timedout", "missed", "passed", "xfailed", "skipped" ];

const element = (id) => document.getElementById(id);
const data = JSON.parse(element("data").textContent);
const tests = data.tests.map(unpack).sort((a, b) => a.rank - b.rank);
let matches = [];

// The order of the fields must match the Lua code that writes the page's data.
function unpack([ suite, name, state, tags, attempts, seconds, why, cause, known, origin, output ])
{
    const text = data.texts;
    return {
        node : text[suite] + name,
        suite : text[suite],
        state : text[state],
        rank : Math.min(STATES.indexOf(text[state]), 4),
        tags : text[tags],
        why : text[why],
        known : text[known],
        origin : text[origin],
        output : text[output],
        attempts,
        seconds,
        cause,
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
    element("rows").append(...matches.slice(shown, shown + PAGE).map(makeRow));
    element("more").hidden = shown + PAGE >= matches.length;
}

function hasWords(test, words)
{
    test.searchText = test.searchText || `${test.node} ${test.tags} ${test.why}`.toLowerCase();
    return words.every((word) => test.searchText.includes(word));
}

function isOfKind(test, kind)
{
    return test.state === kind || (test.tags !== "" && test.tags.split(" ").includes(kind));
}

function filter()
{
    const words = element("search").value.toLowerCase().split(/\s+/).filter(Boolean);
    const kinds = [...element("states").querySelectorAll(":checked") ].map((box) => box.value);
    const suite = element("suite").value;
    const cause = Number(element("cause").value);
    matches = tests.filter(
        (test) => (!suite || test.suite === suite) && (!cause || test.cause === cause) &&
                  (!kinds.length || kinds.some((kind) => isOfKind(test, kind))) &&
                  (!words.length || hasWords(test, words)));
    const [found, all] = [ matches, tests ].map((list) => list.length.toLocaleString("en"));
    element("count").textContent = `${found} of ${all} tests`;
    element("rows").replaceChildren();
    showMore();
}

function openTest(node)
{
    const test = tests.find((each) => each.node === node);
    if (!test)
        return;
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
    for (const suite of [...new Set(tests.map((test) => test.suite))].sort())
        element("suite").add(new Option(suite, suite));
    data.causes.forEach((name, index) => element("cause").add(new Option(name, index + 1)));
    for (const kind of [...STATES, "flaky", "known", "quarantined"]) {
        const count = tests.filter((test) => isOfKind(test, kind)).length;
        const box = make("input", {type : "checkbox", value : kind});
        if (count > 0)
            element("states").append(
                make("label", {}, box, `${kind} ${count.toLocaleString("en")}`));
    }
}

fillFilters();
filter();
document.addEventListener("click", onClick);
element("more").addEventListener("click", showMore);
element("filters").addEventListener("input", filter);
element("filters").addEventListener("reset", () => setTimeout(filter));
element("filters").addEventListener("submit", (event) => event.preventDefault());
