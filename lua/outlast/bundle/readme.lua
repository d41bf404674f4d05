--- A bundle's README: what failed, on what, and how to see it again.
local document = require "outlast.report.document"
local instructions = require "outlast.bundle.instructions"
local lines = require "outlast.report.lines"
local markdown = require "outlast.report.markdown"
local tables = require "outlast.tables"
local words = require "outlast.words"

local literal = document.literal

local MOST_GROUPS, MOST_OTHERS = 100, 20

--- Packages whose builds an engineer will ask about.
local FRAMEWORKS = { "^torch", "triton", "^jax", "rocm", "^tensorflow" }

local CONTENTS = {
  { "repro.sh", "The steps above. `--help` lists its options" },
  { "report.md, report.html, report.json", "The report of the whole run" },
  { "journal.jsonl, output/", "Every attempt, and what it printed" },
  { "frozen/", "The policies and lists that it ran with, and any uncommitted diff" },
  { "stop.json, probe.json", "Why it stopped, if it did, and each health check" },
  {
    "evidence/",
    "The kernel log, processes, device holders and `uname`, as a launch saved them. A folder with "
      .. "`bundle` in its name was taken later, for this bundle",
  },
  { "packages.txt", "The Python packages" },
  { "files/, cores/", "What the policy asked for" },
  { "manifest.json", "Each file's size and SHA-256, and what was left out or cut, and why" },
}

---@param dossier outlast.Dossier
---@return outlast.Section
local function summary(dossier)
  local results = dossier.results
  local programme = results:programme()
  local tally, stop = programme.tally(results), results:latest("stop")[1]
  local state = results:state_with(tally.pending)
  local notes = { lines.totals(tally, programme.noun), "." } ---@type any[]
  notes[#notes + 1] = stop and { " ", literal(lines.stop(stop)), "." }
    or state ~= "finished" and state ~= "merged" and (" The run was %s."):format(state)
    or nil
  notes[#notes + 1] = dossier.choice and { " This bundle is about ", literal(dossier.choice), "." }
  local head = { "Signature, or message", "Tests:", "For example", "Which says" }
  local block = document.table(head, dossier.groups, MOST_GROUPS, function(group)
    local result = group.cases[1].result
    local message = result.message ~= group.name and result.message
    local count = words.number(#group.cases)
    return { literal(group.name), count, literal(result.node), message and literal(message) or "" }
  end)
  local body = dossier.groups[1] and block or { paragraph = "No test went wrong." }
  return { title = "Repro bundle: what failed", { paragraph = notes }, body }
end

---@param packages? table<string, string>
---@return string?
local function frameworks_in(packages)
  local found = {}
  for name, version in tables.sorted(packages or {}) do
    local fits = tables.any(FRAMEWORKS, function(pattern)
      return name:find(pattern)
    end)
    found[#found + 1] = fits and name .. " " .. version or nil
  end
  return found[1] and table.concat(found, ", ")
end

---@param setup outlast.LaunchSetup
---@param image? string
---@return outlast.Line[]
local function facts_of(setup, image)
  local host, survey, items, gpus = setup.host, setup.survey or {}, {}, {}
  local build = survey.build or {}
  local function add(name, value, otherwise)
    items[#items + 1] = { name, ": ", value and literal(value) or otherwise or "unknown" }
  end
  for index, gpu in ipairs(setup.gpus or {}) do
    gpus[index] = ("%s at %s"):format(gpu.architecture, gpu.pci)
  end
  add("GPU", gpus[1] and table.concat(gpus, ", "), "none, it ran on the CPU")
  add("Driver", host.driver and "amdgpu " .. host.driver, gpus[1] and "the kernel's own" or "none")
  add("Kernel", ("%s, on %s"):format(host.kernel, host.name))
  add("ROCm", host.rocm)
  add("HIP", setup.hip and ("%s, from %s"):format(setup.hip.version, setup.hip.library), "none")
  add("Frameworks", frameworks_in(build.packages), "none")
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
  add("Began", document.moment(setup.run.time))
  return items
end

---@param dossier outlast.Dossier
---@return outlast.Section
local function machines(dossier)
  local section, seen, all = { title = "Where" }, {}, {}
  for _, step in ipairs(dossier.steps) do
    all[#all + 1], seen[step.setup] = not seen[step.setup] and step.setup or nil, true
  end
  for _, setup in ipairs(all[1] and all or dossier.setups) do
    local items, key = facts_of(setup, dossier:image_of(setup)), {}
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

---@param dossier outlast.Dossier
---@return outlast.Section
local function incidents(dossier)
  local entries = {}
  for index, entry in ipairs(lines.incidents(dossier.results:all "incident")) do
    local output = dossier:has(entry.last.output) and { ", in ", literal(entry.last.output) }
    entries[index] = { literal(entry.text), output }
  end
  for _, event in ipairs(dossier.results:all("lost", "recovery")) do
    entries[#entries + 1] = literal(lines.gpu_event(event, "."))
  end
  local block = document.list(entries, MOST_OTHERS, function(entry)
    return entry
  end)
  return { title = "Faults outside any test", entries[1] and block }
end

---@param dossier outlast.Dossier
---@return outlast.Section
local function cores(dossier)
  local items, index = {}, dossier.cores
  for _, try in ipairs(index.tried) do
    local subject = { literal(try.signature), ", from ", literal(try.node), ": " }
    items[#items + 1] = try.problem and { subject, "none, since ", literal(try.problem) }
    for _, dump in ipairs(try.dumps) do
      local backtrace = dossier:has(dump.backtrace) and { ", with ", literal(dump.backtrace) }
      local state = not dossier:has(dump.file) and " (left out)" or dump.cut and " (cut short)"
      items[#items + 1] = { subject, literal(dump.file), state or "", backtrace or "" }
    end
  end
  items[#items + 1] = index.obstacle and { "No more were kept: ", literal(index.obstacle) }
  return { title = "Core dumps", items[1] and { items = items } }
end

---@return outlast.Section
local function contents()
  local note = "Secrets are hidden behind asterisks. outlast reads this folder, or the archive as "
    .. "it is, like any run: `outlast report`, `list`, `show` and `diff`."
  local block = document.table({ "Path", "Holds" }, CONTENTS, #CONTENTS, function(row)
    return { literal(row[1]), row[2] }
  end)
  return { title = "What is here", block, { paragraph = note } }
end

---@param dossier outlast.Dossier
---@return string
return function(dossier)
  local all = { summary(dossier), machines(dossier), incidents(dossier), cores(dossier) }
  local sections = {}
  for _, section in ipairs(tables.join(all, instructions(dossier), { contents() })) do
    sections[#sections + 1] = section[1] and section or nil
  end
  return markdown.render(sections)
end
