--- `outlast probe`.
local failure = require "outlast.util.failure"
local flags = require "outlast.cli.flags"
local gpus = require "outlast.report.gpus"
local json = require "outlast.core.json"
local outlast = require "outlast"
local phrases = require "outlast.text.phrases"
local specs = require "outlast.api.specs"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

---@type outlast.Commands
local commands = {}

---@param steps outlast.Step[]
---@return string[]
local function describe_steps(steps)
  local rows = {}
  for _, step in ipairs(steps) do
    if step.ok ~= nil or step.message then
      local mark = step.ok and "ok" or step.ok == false and "FAILED" or "-"
      local seconds = step.seconds and words.duration(step.seconds) or ""
      rows[#rows + 1] = { "  " .. step.stage, mark, seconds, step.message or "" }
    end
  end
  return phrases.columns(rows)
end

---@param verdict outlast.ProbeVerdict
---@return string
local function describe(verdict)
  local text = verdict.gpus[1] and tables.join({ gpus.summary(verdict) }, gpus.caveats(verdict))
    or {}
  for _, pci in ipairs(verdict.unreachable) do
    text[#text + 1] = ("KFD lists a GPU at %s that has no device node here"):format(pci)
  end
  local problems = {}
  for _, diagnosis in ipairs(verdict.gpus[1] and verdict.gpus or { verdict }) do
    if diagnosis.index then
      local title = ("\nGPU %d at %s"):format(diagnosis.index, diagnosis.pci)
      text = tables.join(text, { title }, describe_steps(diagnosis.stages))
    end
    problems = tables.join(problems, diagnosis.healthy and {} or gpus.explanation(diagnosis))
  end
  text[#text + 1] = text[1] and "" or nil
  local healthy = verdict.waived and "Healthy, as far as it was probed." or "Healthy."
  return table.concat(tables.join(text, verdict.healthy and { healthy } or problems), "\n") .. "\n"
end

function commands.probe(command)
  command:description [[
Says whether each GPU can compute and, if not, which stage failed and what to do. It is the check
that a run makes before its first test, in the same environment. Exits 0 or 3.]]
  command:usage "Usage: outlast probe [--json] [--hip-library PATH] [--timeout S] [flags]"
  command:flag("--json", "Print JSON.")
  flags.add(command, specs.probing)
  return function(arguments)
    local as_json = flags.take(arguments, "json")
    local verdict = outlast.probe(arguments)
    io.stdout:write(as_json and json.encode(verdict, true) or describe(verdict))
    return verdict.healthy and failure.status.ok or failure.status.gpu
  end
end

return commands
