--- The commands that report on, merge, compare and pack results.
local console = require "outlast.core.console"
local failure = require "outlast.util.failure"
local flags = require "outlast.cli.flags"
local outlast = require "outlast"
local specs = require "outlast.api.specs"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

---@type outlast.Commands
local commands = {}

function commands.report(command)
  command:description "Reports the totals, suites, causes of failure and provenance of any sources."
  command:epilog [[
Examples:
   outlast report runs/first runs/again --format md | gh issue create -t gfx1250 -F -
   outlast report runs/* --update STATUS.md
   outlast report runs/gfx950 --update STATUS.md --block gfx950
   outlast report runs/first test-reports/*.xml --format html > report.html]]
  flags.add_sources(command)
  flags.add(command, specs.reporting)
  return function(arguments)
    outlast.report(flags.take(arguments, "sources"), arguments, function(piece)
      io.stdout:write(piece)
    end)
  end
end

function commands.merge(command)
  command:description [[
Merges sources by exact node ID into a run folder, with their attempts, output and provenance.
For each test the latest verdict wins, and `missed` never replaces a verdict.]]
  command:epilog "Example:\n   outlast merge runs/first runs/again nightly.xml.gz --out runs/all"
  flags.add_sources(command)
  command:option("--out", "The folder, which must be new or empty."):argname("RUN"):count(1)
  return function(arguments)
    outlast.merge(flags.take(arguments, "sources"), arguments)
  end
end

function commands.diff(command)
  command:description [[
Lists the tests that are newly failing, missed or skipped, failing differently, flaky, fixed, added
or gone, and new incidents. Exits 1 if any is a regression.]]
  command:epilog "Example:\n   outlast diff baseline.jsonl.gz runs/tonight --new runs/again"
  command:argument("OLD", flags.SOURCE_HELP):argname "OLD"
  command:argument("NEW", "The source to compare with OLD."):argname "NEW"
  command:option("--old", "Merge this into OLD. Repeatable."):argname("SOURCE"):count "*"
  command:option("--new", "Merge this into NEW. Repeatable."):argname("SOURCE"):count "*"
  flags.add(command, tables.join(specs.comparing, specs.reading))
  return function(arguments)
    local old = tables.join({ flags.take(arguments, "OLD") }, flags.take(arguments, "old"))
    local new = tables.join({ flags.take(arguments, "NEW") }, flags.take(arguments, "new"))
    local changes, text = outlast.diff(old, new, arguments)
    io.stdout:write(text)
    return changes.regressions > 0 and failure.status.bad or failure.status.ok
  end
end

function commands.history(command)
  command:description [[
Takes each source as one run, in order of time. Says which tests are broken, fixed, flaky, always
failing or slower, since which run, what changed in the build then, and whether they fail on only
one host, GPU or architecture.]]
  command:epilog [[
Examples:
   outlast history nightly/*
   outlast history nightly/* --node test_ops.py::TestCUDA::test_add
   outlast history nightly/* --format html > history.html]]
  command:argument("sources", flags.SOURCE_HELP):args("+"):argname "SOURCE"
  flags.add(command, specs.history)
  return function(arguments)
    io.stdout:write((select(2, outlast.history(flags.take(arguments, "sources"), arguments))))
  end
end

--- A shell expands `cuda=a/*.xml` only as `cuda= a/*.xml`, so a bare source joins the last name.
---@param given string[]
---@return outlast.GivenColumn[]
local function columns_of(given)
  local columns = {}
  for _, word in ipairs(given) do
    local name, source = word:match "^([^=/]+)=(.*)$"
    if not (name or columns[1]) then
      failure.raise("%s has no name: write each column as NAME=SOURCE, such as rocm=%s", word, word)
    end
    local column = { name = name or columns[#columns].name, sources = { source or word } }
    table.insert(columns, source == "" and { name = name, sources = {} } or column)
  end
  return columns
end

function commands.compare(command)
  command:description [[
Sets architectures or vendors side by side. Lists the gaps: tests that pass in one column, and fail,
skip or are absent in another, by cause or skip reason. An incomplete column is called so, and the
tests that it did not get to are no gaps.]]
  command:usage "Usage: outlast compare NAME=SOURCE NAME=SOURCE... [flags]"
  command:epilog [[
Examples:
   outlast compare cuda=reports/cuda rocm=reports/rocm --format csv > parity.csv
   outlast compare gfx942=runs/942 gfx950=runs/950 gfx950=runs/950-again]]
  local help = "Sources of one name are merged. A source with no name joins the name before it. "
  command:argument("columns", help .. flags.SOURCE_HELP):args("+"):argname "NAME=SOURCE"
  flags.add(command, tables.join(specs.parity, specs.reading))
  return function(arguments)
    local columns = columns_of(flags.take(arguments, "columns"))
    io.stdout:write((select(2, outlast.compare(columns, arguments))))
  end
end

---@param path string
---@return integer status
local function verify_bundle(path)
  local found = outlast.verify(path)
  for _, problem in ipairs(found.problems) do
    io.stdout:write(words.line(problem), "\n")
  end
  local verdict = found.ok and "matches its manifest of " .. words.count(found.files, "file")
    or "does not match its manifest"
  console.write(words.line(path .. " " .. verdict) .. "\n")
  return found.ok and failure.status.ok or failure.status.bad
end

---@param bundle outlast.Bundle
local function print_contents(bundle)
  local rows = tables.map(bundle.files, function(file)
    local cut = file.cut and "cut from " .. words.bytes(file.cut.from_bytes)
    return { words.bytes(file.bytes), file.path, cut }
  end)
  for _, omission in ipairs(bundle.left_out) do
    local size = omission.bytes and (" (%s)"):format(words.bytes(omission.bytes)) or ""
    rows[#rows + 1] = { "left out", omission.path, omission.reason .. size }
  end
  local aligned = require("outlast.text.phrases").columns(rows, function(column)
    return column == 1
  end)
  io.stdout:write(table.concat(aligned, "\n"), "\n")
end

function commands.bundle(command)
  command:description [[
Packs what an engineer needs to reproduce a run's failures: a README, repro.sh, the journal, the
output and the host's evidence. Secrets are hidden, and stray core dumps are left out. With an
explanation, each cause's step is its least command.]]
  command:usage [[
Usage: outlast bundle RUN [EXPLANATION] [--only WHICH] [--node ID] --out FILE [flags]
       outlast bundle --verify FILE]]
  command:epilog [[
Examples:
   outlast bundle runs/first --only SIGABRT --image rocm/pytorch:latest --out aborts.tar.zst
   outlast bundle runs/first --dry-run
   outlast bundle --verify aborts.tar.zst]]
  local help = "A run folder, which may be in use, and the folders of any explanations."
  command:argument("folders", help):args("*"):argname "RUN"
  local verify = { "--verify FILE", "Check a bundle against its manifest. Exits 1 if they differ." }
  flags.add(command, tables.join(specs.bundling, { verify }))
  return function(arguments)
    local folders, path = flags.take(arguments, "folders"), flags.take(arguments, "verify")
    local folder = folders[1]
    if path and (folder or arguments.out or arguments.only or arguments.dry_run) then
      failure.raise "--verify takes a bundle, and nothing else"
    elseif path then
      return verify_bundle(path)
    elseif not folder then
      failure.raise "name the run to bundle, or a bundle with --verify"
    end
    local bundle = outlast.bundle(folders, arguments)
    if arguments.dry_run then
      print_contents(bundle)
    end
  end
end

return commands
