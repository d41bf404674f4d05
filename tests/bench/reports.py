"""Reports, a diff and a bundle of a large run, and a large policy. Run by `make bench`."""

import json
import random
import re
import statistics
import subprocess

from harness import OUTLAST, Project
from targets import conduct

FILES, ROUNDS = 150, 3
OUTPUT = "Traceback (most recent call last):\n" + '  File "torch/_inductor/graph.py", line 9\n' * 40

# Added to a page. Reading a height makes the browser do its layout.
TIMING = """<script>
const now = () => document.body.offsetHeight && performance.now();
const counts = [];
function search(text) {
    const began = now(), box = document.getElementById("search");
    box.value = text;
    box.dispatchEvent(new Event("input", {bubbles: true}));
    counts.push(document.getElementById("count").textContent);
    return now() - began;
}
document.body.textContent = JSON.stringify([now(), search("case_777_"), search(""), counts[0]]);
</script>"""


def attempts_of(node, serial, time, message):
    """A failure has three attempts, and each ends its process."""
    for number in range(1, 4 if message else 2):
        common = dict(node=node, time=time, worker=f"1.{serial + number - 1}")
        output = f"output/{common['worker']}-{time:.0f}.log"
        yield dict(event="start", **common, output=output)
        state = dict(state="failed", message=message) if message else dict(state="passed")
        more = dict(output=output, retry=number < 3) if message else {}
        yield dict(event="attempt", **common, **state, duration=0.25, number=number, **more)
    del common["worker"]
    yield dict(event="result", **common, **state, duration=0.25, attempts=number, signals=[])


def write_run(project, name, tests, failures, seed=1):
    """A real run's first and last records, with made-up tests between."""
    suites = [f"test/inductor/test_file_{number}.py" for number in range(FILES)]
    for suite in suites:
        project.write(suite, "")
    project.run("test", "--collect-only", "--regex", "none", "--out", name, expect=None)
    project.run_folder = project.path / name
    real = [record for record in project.journal() if record["event"] != "plan"]
    failing, serial = set(random.Random(seed).sample(range(tests), failures)), 1
    with open(project.run_folder / "journal.jsonl", "w") as journal:

        def write(record):
            journal.write(json.dumps(record, separators=(",", ":")) + "\n")
            if record["event"] == "attempt" and "output" in record:
                (project.run_folder / record["output"]).write_text(OUTPUT + record["node"])

        for record in real[:-1]:
            write(record)
        for index, suite in enumerate(suites):
            numbers = range(index * tests // FILES, (index + 1) * tests // FILES)
            nodes = [f"{suite}::TestInductorCUDA::test_case_{n}_cuda_float16" for n in numbers]
            write(dict(event="plan", suite=suite, nodes=nodes, time=real[-1]["time"]))
            for number, node in zip(numbers, nodes):
                message = number in failing and f"RuntimeError: fault {'abcdefghij'[number % 10]}"
                for record in attempts_of(node, serial, real[-1]["time"] + number, message):
                    write(record)
                serial += 3 * bool(message)
            serial += 1
        write(dict(real[-1], time=real[-1]["time"] + tests, status=1))


def measure(project, *arguments):
    """Seconds, and peak megabytes."""
    command = ["/usr/bin/time", "-f", "%e %M", "-o", "time.txt", OUTLAST, *arguments]
    with open(project.path / "printed", "w") as printed:
        done = subprocess.run(
            command, cwd=project.path, env=project.env, stdout=printed, stderr=printed
        )
    assert done.returncode in (0, 1), (project.path / "printed").read_text()[-2000:]
    seconds, kilobytes = (project.path / "time.txt").read_text().split()[-2:]
    return float(seconds), int(kilobytes) * 1024 / 1e6


def compare(project, commands):
    """Each command's median time and its peak, with the commands run in turn."""
    rounds = [
        {name: measure(project, *words) for name, words in commands.items()} for _ in range(ROUNDS)
    ]
    return {
        name: (statistics.median(each[name][0] for each in rounds), rounds[0][name][1])
        for name in commands
    }


def reports(folder):
    """300,000 results, of which 3,000 are failures; the diff is of two such runs"""
    project = Project(folder)
    write_run(project, "old", 300_000, 3000, seed=2)
    write_run(project, "run", 300_000, 3000)
    commands = {form: ["report", "run", "--format", form] for form in ("json", "junit", "html")}
    figures = compare(project, {**commands, "diff": ["diff", "old", "run"]})
    base = figures["json"][0]
    for name, (seconds, peak) in figures.items():
        print(f"{name}: {seconds:.2f} s, {seconds / base:.1f} times the JSON report; {peak:.0f} MB")
    return {
        "at most 4 times the JSON report": all(each[0] <= 4 * base for each in figures.values()),
        "at most 150 MB": all(each[1] <= 150 for each in figures.values()),
    }


def bundle_of_failures(folder):
    """230,000 tests, of which 18,000 fail three times"""
    project = Project(folder)
    write_run(project, "run", 230_000, 18_000)
    seconds, peak = measure(project, "bundle", "run", "--out", "bundle.tar.zst")
    print(f"{seconds:.1f} s, {peak:.0f} MB")
    return {"at most 10 s": seconds <= 10, "at most 200 MB": peak <= 200}


def page_of_a_million(folder):
    """The HTML report of 1,000,000 tests in Chromium, beside that of 100,000"""
    project, milliseconds = Project(folder), {}
    for tests in 100_000, 1_000_000:
        write_run(project, f"run-{tests}", tests, tests // 100)
        measure(project, "report", f"run-{tests}", "--format", "html")
        page = (folder / "printed").read_text()
        (folder / "page.html").write_text(page + TIMING)
        flags = "--headless=new", "--no-sandbox", f"--user-data-dir={folder}/profile", "--dump-dom"
        shown = subprocess.run(["chromium", *flags, folder / "page.html"], capture_output=True)
        taken = json.loads(re.search(rb"<body>(\[[^<]*)", shown.stdout)[1])
        assert taken[3:] == [f"1 of {tests:,} tests"]
        milliseconds[tests] = taken[:3]
        times = "opens in {:.0f} ms; a search takes {:.0f} ms, and clearing it {:.0f} ms"
        print(f"{tests:,} tests, {len(page) / 1e6:.0f} MB:", times.format(*taken))
    opens, *filters = milliseconds[1_000_000]
    return {"opens within 3 s": opens < 3000, "a search within 0.5 s": max(filters) < 500}


def many_entries(folder):
    """As many `known` or `serial` entries as tests, beside a policy with none"""
    project, added = Project(folder), {}
    for tests in 1000, 4000:
        project.write(
            "test_a.py", f"@pytest.mark.parametrize('n', range({tests}))\ndef test_0(n): pass"
        )
        commands = {}
        for key in "none", "known", "serial":
            value = '{ reason = "a", signature = "no-gpu" }' if key == "known" else '"a reason"'
            entries = "".join(f'["test_a.py::test_0[{n}]"] = {value},\n' for n in range(tests))
            table = "{}" if key == "none" else f"{{ {key} = {{ {entries} }} }}"
            flags = project.policy(table, f"{key}.lua")
            commands[key] = [*project.run_command("test_a.py", *flags)[3:]]
            commands[key].insert(0, "run")
        figures = compare(project, commands)
        for key in "known", "serial":
            added[key, tests] = ratio = figures[key][0] / figures["none"][0]
            print(f"{tests} {key}: {figures[key][0]:.2f} s, {ratio:.2f} times that with none")
    return {"at most 1.5 times that with none": max(added.values()) <= 1.5}


if __name__ == "__main__":
    conduct(reports, bundle_of_failures, page_of_a_million, many_entries)
