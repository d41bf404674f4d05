--- How an explanation is worded. In Markdown, each cause's section is a whole bug report.
local document = require "outlast.text.document"
local explain_steps = require "outlast.model.explain_steps"
local phrases = require "outlast.text.phrases"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local explanation = {}

local literal = document.literal

local KERNEL_WIDTH = 100

local STEP_NAMES = {
  reproduce = "running it alone",
  culprits = "running it after other tests",
  kernel = "the kernel",
  command = "the command",
  rate = "the failure rate",
  race = "whether serialising hides it",
  compiler = "the compiler stage",
  settings = "settings",
  variables = "fewer variables in the command",
}

local REASONS = {
  budget = "the budget was spent",
  unfinished = "the explanation has not finished",
  quarantined = "the test is quarantined (--include-excluded runs it)",
  excluded = "the test is excluded (--include-excluded runs it)",
  skipped = "the test skips now",
  ["not-reproduced"] = "the fault did not reproduce",
  ["too-rare"] = "the fault is too rare to compare anything with it",
  ["fault-stopped"] = "the fault stopped appearing, so the passes prove nothing",
}

local SYSTEM = {
  { "os", "OS" },
  { "kernel", "Linux" },
  { "gpu", "GPU" },
  { "driver", "Driver" },
  { "rocm", "ROCm" },
  { "hip", "HIP" },
  { "frameworks", "Frameworks" },
  { "python", "Python" },
  { "commit", "Commit" },
  { "image", "Container image" },
}

---@param cause outlast.ExplainedCause
---@return string
local function reproduction(cause)
  local counts = ("%d of %s"):format(cause.failures or 0, words.count(cause.trials or 0, "trial"))
  if cause.reproduces == "alone" then
    return ("fails alone (%s)"):format(counts)
  elseif cause.reproduces == "after-others" then
    return ("fails only after %s (%s)"):format(words.count(#cause.culprits, "other test"), counts)
  elseif cause.reproduces == "no" then
    return ("did not reproduce (%s)"):format(counts)
  end
  return cause.trials and ("did not fail alone so far (%s)"):format(counts) or "not tried"
end

---@param cause outlast.ExplainedCause
---@return string?
local function stage_of(cause)
  return cause.backend and cause.backend .. (cause.subsystem and ", " .. cause.subsystem or "")
end

--- The findings in one line.
---@param cause outlast.ExplainedCause
---@return string
function explanation.brief(cause)
  local parts = { reproduction(cause) }
  local function add(wanted, format, ...)
    parts[#parts + 1] = wanted and format:format(...) or nil
  end
  add(cause.otherwise and cause.reproduces == "no", "it fails in another way")
  add(cause.kernel, "kernel %s", words.line(cause.kernel or "", KERNEL_WIDTH))
  add(cause.owner, "owner %s", cause.owner)
  add(cause.failed_call, "after %s", cause.failed_call)
  add(cause.hidden_by_serialising, "serialising hides it")
  add(cause.backend, "compiler stage %s", stage_of(cause))
  add(cause.sample, "sample %s", cause.sample)
  add(cause.helps, "passes with %s", table.concat(cause.helps or {}, " or "))
  return words.line(table.concat(parts, "; "), 1000)
end

---@param texts string[]
---@return outlast.Line
local function listed(texts)
  local line = {}
  for index, text in ipairs(texts) do
    line[index] = { index > 1 and ", " or "", literal(text) }
  end
  return line
end

--- A line for each reason why steps were not tried. The policy's own choices are left out.
---@param cause outlast.ExplainedCause
---@return outlast.Line[]
local function not_tried(cause)
  local reasons, names = {}, {}
  for _, step in ipairs(explain_steps.all) do
    local why = (cause.not_tried or {})[step]
    if why and why ~= "policy" and step ~= "sample" then -- few tests have samples
      reasons[#reasons + 1] = not names[why] and why or nil
      names[why] = tables.join(names[why] or {}, { STEP_NAMES[step] })
    end
  end
  return tables.map(reasons, function(why)
    local because = REASONS[why] or literal(("%s: %s"):format(why, cause.blocked))
    local is_all = not cause.trials or why == "not-reproduced"
    local which = is_all and (cause.trials and "the other steps" or "any step")
      or table.concat(names[why], ", ")
    return {
      why == "fault-stopped" and "Not shown: " or "Not tried: ",
      which,
      ", because ",
      because,
    }
  end)
end

---@param cause outlast.ExplainedCause
---@return outlast.Line[]
local function findings(cause)
  local items, open = {}, cause.not_tried or {}
  local function add(wanted, ...)
    items[#items + 1] = wanted and { ... } or nil
  end
  local other, otherwise = cause.other_kernel or {}, cause.otherwise or {}
  add(true, "Test: ", literal(cause.node))
  local culprits = cause.culprits and { ": ", listed(cause.culprits) } or ""
  add(cause.trials, "It ", reproduction(cause), culprits)
  add(
    otherwise.trials,
    "It failed in another way in ",
    words.count(otherwise.trials or 0, "trial"),
    ": ",
    literal(otherwise.cause)
  )
  add(
    cause.unavailable,
    words.count(cause.unavailable or 0, "test"),
    " that ran before it in the run could not be tried: excluded, quarantined or gone"
  )
  add(
    cause.left_by_earlier,
    "It passed alone until the tests before it had run once, ",
    "so one of them may leave a file or a state of the GPU"
  )
  add(cause.gpu, "Tried on: ", literal(cause.gpu))
  add(cause.parameters, "What sets it apart: ", listed(cause.parameters or {}))
  add(cause.neighbours, "These passed in the run: ", listed(cause.neighbours or {}))
  add(cause.kernel, "Kernel: ", literal(cause.kernel))
  add(cause.kernel, "Owner: ", cause.owner and literal(cause.owner) or "not known")
  add(
    other.node,
    "This cause is more than one fault: ",
    literal(other.node),
    " faults in ",
    literal(other.kernel),
    ". Explain it with ",
    literal "--node"
  )
  add(cause.failed_call, "A HIP call had failed before: ", literal(cause.failed_call))
  add(cause.suspects, "No kernel is blamed. These ran last: ", listed(cause.suspects or {}))
  add(cause.hidden_by_serialising, "Serialising launches hides it, which suggests a race")
  add(cause.backend, "First compiler stage that fails: ", literal(cause.backend))
  add(cause.subsystem, "It passes without that stage's ", literal(cause.subsystem))
  add(cause.sample, "OpInfo sample: ", tostring(cause.sample))
  for _, name in ipairs(cause.helps or {}) do
    add(true, "It passes with ", literal(name), ": ", literal((cause.settings or {})[name]))
  end
  add(not (cause.helps or open.settings), "No setting was shown to help")
  add(not (cause.command or open.command), "No command without outlast failed in the same way")
  add(cause.quarantined, "Warning: a trial wedged, or lost its GPU or its host")
  return tables.join(items, not_tried(cause))
end

--- A command is never shortened, and one with control characters is only in the JSON.
---@param title string
---@param line? string
---@return outlast.Block[]
local function script(title, line)
  if line and line:find "%c" then
    return { { paragraph = title .. " see explain.json, since it has control characters." } }
  end
  return line and { { paragraph = title }, { script = { line } } } or {}
end

--- What was found, and the commands.
---@param cause outlast.ExplainedCause
---@return outlast.Block[]
function explanation.blocks(cause)
  local has_secret = (cause.command or ""):find("****", 1, true)
  local is_random = cause.failures ~= cause.trials
  local note = cause.state == "timedout" and " (it runs past the timeout)"
    or is_random and " (it may take several tries)"
    or ""
  return tables.join(
    { { items = findings(cause) } },
    script(("To reproduce%s:"):format(note), cause.command),
    {
      has_secret and { paragraph = "Replace the asterisks with the secret that they hide." } or nil,
    },
    script("The last call of a ROCm library before the failure:", cause.library_call)
  )
end

---@param cause outlast.ExplainedCause
---@return outlast.Block[]
local function evidence(cause)
  local head = { "Tried", "Trials:", "Same failure:", "Passed:", "Otherwise" }
  local rows = document.table(head, cause.evidence, #cause.evidence, function(row)
    local otherwise = {
      row.skipped > 0 and ("%d skipped. "):format(row.skipped) or "",
      row.other > 0 and { ("%d failed differently: "):format(row.other), literal(row.other_cause) }
        or "",
    }
    local tried = {
      literal(row.tried),
      row.variables and row.step ~= "kernel" and { ": ", literal(row.variables) } or "",
    }
    return { tried, tostring(row.trials), tostring(row.failures), tostring(row.passed), otherwise }
  end)
  local title = ("Evidence, from %s:"):format(words.count(cause.cost or 0, "trial"))
  return cause.evidence[1] and { { paragraph = title }, rows } or {}
end

---@param found outlast.Explanation
---@return outlast.Block[]
local function system(found)
  local items = tables.map(SYSTEM, function(fact)
    local value = found.system[fact[1]]
    return value and { fact[2], ": ", literal(value) } or fact[1] == "gpu" and "GPU: none"
  end)
  local assignments = tables.map(tables.keys(found.variables), function(name)
    return name .. "=" .. words.quote(found.variables[name])
  end)
  items[#items + 1] = assignments[1] and { "Variables: ", listed(assignments) }
  return { { paragraph = "Seen on:" }, { items = items } }
end

---@param found outlast.Explanation
---@param limits outlast.Limits
---@return outlast.Section
local function overview(found, limits)
  local tests, cost, counted = 0, 0, {}
  for _, cause in ipairs(found.causes) do
    tests, cost = tests + (counted[cause.cause_id] and 0 or cause.tests), cost + (cause.cost or 0)
    counted[cause.cause_id] = true
  end
  local state = found.state ~= "finished"
      and (" This explanation is incomplete: %s."):format(found.state)
    or ""
  local size = (": %s of %s, and %s."):format(
    words.count(#found.causes, "cause"),
    words.count(tests, "test"),
    words.count(cost, "trial")
  )
  local section = {
    title = "Explanation",
    { paragraph = { "The failures of ", literal(found.run), size, state } },
  }
  if found.changes then
    section[#section + 1] = { paragraph = "This differs from that run:" }
    section[#section + 1] = document.list(found.changes, 10, literal)
  end
  if not limits.is_terminal then
    section[#section + 1] = document.table(
      { "Tests:", "Cause", "Found" },
      found.causes,
      limits.entries,
      function(cause)
        local line = { literal(cause.cause_id), " ", literal(phrases.cause_line(cause)) }
        return { words.number(cause.tests), line, literal(explanation.brief(cause)) }
      end
    )
  elseif #found.causes > limits.entries then
    section[#section + 1] =
      { paragraph = ("The largest %d follow. `--format md` has all."):format(limits.entries) }
  end
  return section
end

---@param found outlast.Explanation
---@param limits outlast.Limits
---@return outlast.Section[]
function explanation.sections(found, limits)
  local sections = { overview(found, limits) }
  for index = 1, math.min(#found.causes, limits.entries) do
    local cause = found.causes[index]
    local blocks =
      tables.join({ { paragraph = literal(phrases.cause_line(cause)) } }, explanation.blocks(cause))
    if not limits.is_terminal then
      blocks = tables.join(blocks, evidence(cause), system(found))
    end
    local title = ("Cause %s, of %s"):format(
      words.slug(cause.cause_id),
      words.count(cause.tests, "test")
    )
    sections[index + 1] = tables.overlay(blocks, { title = title })
  end
  return sections
end

return explanation
