--- A bundle's README: what failed, on what, and how to reproduce it.
local document = require "outlast.text.document"
local instructions = require "outlast.features.bundle.instructions"
local markdown = require "outlast.text.markdown"
local phrases = require "outlast.text.phrases"
local system_facts = require "outlast.query.system_facts"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local literal = document.literal

local MAX_GROUPS, MAX_OTHERS = 100, 20

local CONTENTS = {
  { "repro.sh", "The steps above. `--help` lists its options" },
  { "report.md, report.html, report.json", "The report of the whole run" },
  { "explain.md, explain.json", "If it was made with an explanation: a bug report for each cause" },
  { "journal.jsonl, output/", "Every attempt, and what it printed" },
  { "frozen/", "The policies and lists that it ran with, its script, and any uncommitted diff" },
  { "stop.json, probe.json", "Why it stopped, if it did, and each health check" },
  {
    "evidence/",
    "The kernel log, processes, device holders and `uname`, as a launch saved them. A folder with "
      .. "`bundle` in its name was collected later, for this bundle",
  },
  { "packages.txt", "The Python packages" },
  { "files/, cores/", "Files and core dumps that the policy asked for" },
  { "manifest.json", "Each file's size and SHA-256, and what was left out or cut, and why" },
}

---@param generated outlast.GeneratedFiles
---@return outlast.Section
local function summary(generated)
  local results = generated.results
  local stop, tally, noun = results:latest("stop")[1], results:counts()
  local state = results:state_with(tally.pending)
  local notes = { phrases.totals(tally, noun), "." } ---@type any[]
  notes[#notes + 1] = stop and { " ", literal(phrases.stop(stop)), "." }
    or state ~= "finished" and state ~= "merged" and (" The run was %s."):format(state)
    or nil
  notes[#notes + 1] = generated.choice
    and { " This bundle is about ", literal(generated.choice), "." }
  local head = { "Cause", "Tests:", "For example", "Its ID" }
  local block = document.table(head, generated.groups, MAX_GROUPS, function(group)
    local result = group.cases[1].result
    local count = words.number(#group.cases)
    return { literal(group.name), count, literal(result.node), literal(group.id) }
  end)
  local body = generated.groups[1] and block or { paragraph = "No test failed." }
  return { title = "Repro bundle: what failed", { paragraph = notes }, body }
end

---@param setup outlast.LaunchSetup
---@param image? string
---@return outlast.Line[]
local function facts_of(setup, image)
  local host, survey, items = setup.host, setup.survey or {}, {}
  local build, facts = survey.build or {}, system_facts(setup)
  local function add(name, value, otherwise)
    items[#items + 1] = { name, ": ", value and literal(value) or otherwise or "unknown" }
  end
  local gpus = tables.map(setup.gpus, function(gpu)
    return ("%s at %s"):format(gpu.architecture, gpu.pci)
  end)
  add("GPU", gpus[1] and table.concat(gpus, ", "), "none, it ran on the CPU")
  add("OS", facts.os)
  add("Driver", facts.driver, gpus[1] and "in-tree" or "none")
  add("Kernel", ("%s, on %s"):format(host.kernel, host.name))
  add("ROCm", host.rocm)
  add("HIP", setup.hip and ("%s, from %s"):format(setup.hip.version, setup.hip.library), "none")
  add("Frameworks", facts.frameworks, "none")
  add(
    "Python",
    build.python
      and ("%s with pytest %s, at %s"):format(build.python, build.pytest, setup.python.path)
  )
  add("Commit", build.commit)
  add(
    "Uncommitted changes",
    survey.diff,
    survey.no_diff and literal("not recorded: " .. survey.no_diff)
      or build.commit and "none to tracked files"
  )
  add("Container image", image, host.container and "not recorded (see `--image`)" or "none")
  if setup.started_by then
    add("Started by the script", setup.started_by.file)
  end
  add("Began", document.moment(setup.run.time))
  return items
end

---@param generated outlast.GeneratedFiles
---@return outlast.Section
local function machines(generated)
  local section, seen = { title = "Where" }, {}
  local all = tables.unique(tables.map(generated.steps, function(step)
    return step.setup
  end))
  for _, setup in ipairs(all[1] and all or generated.setups) do
    local items, key = facts_of(setup, generated:image_of(setup)), {}
    document.each_part(table.move(items, 1, #items - 1, 1, {}), function(part)
      key[#key + 1] = part.literal or part
    end)
    if not seen[table.concat(key)] then
      section[#section + 1] = section[1] and { paragraph = "And, for other steps:" }
      section[#section + 1], seen[table.concat(key)] = { items = items }, true
    end
  end
  return section
end

---@param generated outlast.GeneratedFiles
---@return outlast.Section
local function incidents(generated)
  local entries = tables.map(phrases.incidents(generated.results:all "incident"), function(entry)
    local output = generated:has(entry.last.output) and { ", in ", literal(entry.last.output) }
    return { literal(entry.text), output }
  end)
  for _, event in ipairs(generated.results:all("lost", "recovery")) do
    entries[#entries + 1] = literal(phrases.gpu_event(event, "."))
  end
  local block = document.list(entries, MAX_OTHERS, function(entry)
    return entry
  end)
  return { title = "Faults outside any test", entries[1] and block }
end

---@param generated outlast.GeneratedFiles
---@return outlast.Section
local function cores(generated)
  local items, index = {}, generated.cores
  for _, try in ipairs(index.tried) do
    local subject = { literal(try.signature), ", from ", literal(try.node), ": " }
    items[#items + 1] = try.problem and { subject, "none, because ", literal(try.problem) }
    for _, dump in ipairs(try.dumps) do
      local backtrace = generated:has(dump.backtrace) and { ", with ", literal(dump.backtrace) }
      local state = not generated:has(dump.file) and " (left out)" or dump.cut and " (truncated)"
      items[#items + 1] = { subject, literal(dump.file), state or "", backtrace or "" }
    end
  end
  items[#items + 1] = index.obstacle and { "No more were kept: ", literal(index.obstacle) }
  return { title = "Core dumps", items[1] and { items = items } }
end

---@return outlast.Section
local function contents()
  local note = "Secrets are replaced with asterisks. outlast reads this folder, or the archive as "
    .. "it is, like any run: `outlast report`, `list`, `show` and `diff`."
  local block = document.table({ "Path", "Contents" }, CONTENTS, #CONTENTS, function(row)
    return { literal(row[1]), row[2] }
  end)
  return { title = "What is here", block, { paragraph = note } }
end

---@param generated outlast.GeneratedFiles
---@return string
local function render(generated)
  local all = { summary(generated), machines(generated), incidents(generated), cores(generated) }
  all = tables.join(all, instructions.sections(generated), { contents() })
  return markdown.render(tables.map(all, function(section)
    return section[1] and section
  end))
end

return { render = render }
