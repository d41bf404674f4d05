--- A bundle's README: what failed, on what, and how to see it again.
local document = require "outlast.report.document"
local lines = require "outlast.report.lines"
local markdown = require "outlast.report.markdown"
local repro = require "outlast.bundle.repro"
local tables = require "outlast.tables"
local words = require "outlast.words"

local literal = document.literal

local MOST_GROUPS, MOST_STEPS, MOST_OTHERS = 100, 300, 20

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

--- All that the README is made from.
---@class outlast.Dossier
---@field results outlast.Results
---@field groups outlast.CaseGroup[]
---@field steps outlast.ReproStep[]
---@field setups outlast.LaunchSetup[] the last of each run
---@field image? string
---@field choice? string what the tests were narrowed by
---@field cores outlast.CoreIndex
---@field packed table<string, true?> the outputs that are in it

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
    not survey.no_diff and build.commit and "none to tracked files"
  )
  add("Container image", image, host.container and "not recorded: `--image` would have" or "none")
  add("Began", document.moment(setup.run.time))
  return items
end

--- The runs of a merge may each have had their own.
---@param dossier outlast.Dossier
---@param setup outlast.LaunchSetup
---@return string?
local function image_of(dossier, setup)
  local recorded = (setup.bundle or {}).image
  return dossier.setups[2] and recorded or dossier.image or recorded
end

---@param dossier outlast.Dossier
---@return outlast.Section
local function machines(dossier)
  local section, seen = { title = "Where" }, {}
  for _, setup in ipairs(dossier.setups) do
    local items, key = facts_of(setup, image_of(dossier, setup)), {}
    document.each_part(table.move(items, 1, #items - 1, 1, {}), function(part)
      key[#key + 1] = part.literal or part
    end)
    if not seen[table.concat(key)] then
      section[#section + 1] = section[1] and { paragraph = "And, in another of its runs:" }
      section[#section + 1], seen[table.concat(key)] = { items = items }, true
    end
  end
  return section
end

---@param image string
---@param setup outlast.LaunchSetup
---@return string[]
local function docker_line(image, setup)
  local devices = '  --device=/dev/kfd --device=/dev/dri --group-add "$(stat -c %g /dev/kfd)" \\'
  return tables.join(
    { "docker run --rm -it --ipc=host --cap-add SYSLOG --security-opt seccomp=unconfined \\" },
    { (setup.gpus or {})[1] and devices },
    { ('  -v "$PWD":/bundle -w /bundle %s bash'):format(words.quote(words.line(image))) }
  )
end

---@param dossier outlast.Dossier
---@return outlast.Section
local function preparation(dossier)
  local setup, section = dossier.steps[1].setup, { title = "To reproduce" }
  local survey = setup.survey --[[@as outlast.Survey]]
  local function add(text, script)
    section[#section + 1] = { paragraph = text }
    section[#section + 1] = script and { script = script }
  end
  local image = image_of(dossier, setup)
  if image or setup.host.container then
    local text = "In this folder, start the container. If its image lacks the tests, add a `-v`:"
    add(text, docker_line(image or "IMAGE", setup))
  end
  local script = { "CHECKOUT=" .. words.quote(words.line(repro.checkout_of(setup))) }
  local commit, diff = survey.build.commit, survey.diff
  script[2] = commit and 'git -C "$CHECKOUT" checkout ' .. words.quote(words.line(commit))
  script[#script + 1] = diff and 'git -C "$CHECKOUT" apply "$PWD"/' .. words.quote(words.line(diff))
  add(
    "Say where the tests are" .. (commit and ", and bring them to the run's state:" or ":"),
    script
  )
  add(
    "The script needs only bash and an interpreter with pytest, which `--python` names. It sets "
      .. "the run's variables, turns core dumps off, and exits non-zero if a test fails again. "
      .. "This takes all the steps below but the quarantined, and with `--all` every test that "
      .. "went wrong:",
    { 'bash repro.sh "$CHECKOUT"' }
  )
  return section
end

---@param step outlast.ReproStep
---@return string?
local function warning_for(step)
  local result = step.case.result
  if step.kind == "quarantined" then
    return "**Warning: this step can take the host down.** The test is quarantined: it wedged, "
      .. "lost its GPU or was running when the host went down. Use a machine that you can reboot."
  elseif
    step.gpus > 0 and (result.signals[1] or result.signature or result.state == "timedout")
  then
    return "**Warning:** a fault or a hang can reset the GPU, or take the host down. Use a machine "
      .. "that you can reboot."
  end
  return nil
end

---@param step outlast.ReproStep
---@param packed table<string, true?>
---@return outlast.Section
local function describe_step(step, packed)
  local case, section = step.case, { title = "Step " .. step.number }
  local result, attempt = case.result, case.attempt or {}
  local items =
    { { "Test: ", literal(result.node), attempt.arm and { " under ", literal(attempt.arm) } } }
  local function add(wanted, ...)
    items[#items + 1] = wanted and { ... } or nil
  end
  add(true, "Expect: ", literal(step.expected))
  add(result.message, "It said: ", literal(lines.cause(result)))
  local earlier = words.count(#case.before, "earlier test")
  add(
    case.before[1] and case.passes_alone,
    "It passed alone, so ",
    earlier,
    " of its process run first."
  )
  add(
    case.before[1] and not case.passes_alone,
    "It was not tried alone, so ",
    earlier,
    " of its process run first; `--alone` leaves those out."
  )
  add(result.flaky and not case.before[1], "It is flaky, so it may take several tries.")
  local output = attempt.output or result.output
  add(packed[output], "Output: ", literal(output))
  local warning = warning_for(step)
  section[1] = warning and { paragraph = warning }
  local flag = step.kind == "quarantined" and " --include-quarantined" or ""
  section[#section + 1] =
    { script = { ('bash repro.sh "$CHECKOUT" --step %d%s'):format(step.number, flag) } }
  section[#section + 1] = { items = items }
  return section
end

---@param dossier outlast.Dossier
---@return outlast.Section
local function incidents(dossier)
  local entries = {}
  for index, entry in ipairs(lines.incidents(dossier.results:all "incident")) do
    local output = dossier.packed[entry.last.output] and { ", in ", literal(entry.last.output) }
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

---@param index outlast.CoreIndex
---@return outlast.Section
local function cores(index)
  local items = {}
  for _, try in ipairs(index.tried) do
    local subject = { literal(try.signature), ", from ", literal(try.node), ": " }
    items[#items + 1] = try.problem and { subject, "none, since ", literal(try.problem) }
    for _, dump in ipairs(try.dumps) do
      local backtrace = dump.backtrace and { ", with ", literal(dump.backtrace) }
      items[#items + 1] =
        { subject, literal(dump.file), dump.cut and " (cut short)" or "", backtrace }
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
  local all = { summary(dossier), machines(dossier), incidents(dossier), cores(dossier.cores) }
  all[#all + 1] = dossier.steps[1] and preparation(dossier)
  local shown = 0
  for _, step in ipairs(dossier.steps) do
    if step.is_example and shown < MOST_STEPS or step.kind == "quarantined" then
      all[#all + 1], shown = describe_step(step, dossier.packed), shown + 1
    end
  end
  local rest = ("`bash repro.sh --list` has %s."):format(
    words.count(#dossier.steps - shown, "more step")
  )
  all[#all + 1] =
    { title = "The other steps", #dossier.steps > shown and { paragraph = rest } or nil }
  local sections = {}
  for _, section in ipairs(tables.join(all, { contents() })) do
    sections[#sections + 1] = section[1] and section or nil
  end
  return markdown.render(sections)
end
