--- `outlast show`.
local flags = require "outlast.cli.flags"
local phrases = require "outlast.text.phrases"
local sources = require "outlast.query.sources"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

---@type outlast.Commands
local commands = {}

--- Every attempt in order, including attempts that were abandoned or are still open.
---@param results outlast.Merged
---@param node string
---@return table[]
local function attempts_of(results, node)
  local attempts = {}
  for record, summary, run_events in results:records(node) do
    local last = attempts[#attempts]
    local open = last and last.event == "start" and last.summary == summary and last or nil
    record.summary, record.run_events = summary, run_events
    record.event = record.event:gsub("^replay%-", "")
    if record.event == "start" or record.event == "attempt" then
      attempts[#attempts + (open and record.event == "attempt" and 0 or 1)] = record
    elseif open and record.reason and record.event ~= "stop" then -- abandoned, or host-lost
      open.event, open.reason = "abandon", record.reason
      open.signature = record.signature
      open.message = record.event == "abandon" and record.message or nil
    end
  end
  return attempts
end

---@param attempt table
---@param is_merged boolean
---@return string
local function heading(attempt, is_merged)
  local when = os.date("%Y-%m-%d %H:%M:%S", math.floor(attempt.time or 0))
  local gpu = attempt.gpu and " on GPU " .. attempt.gpu or ""
  local where = ("worker %s%s, %s"):format(attempt.worker or "unknown", gpu, when)
  where = is_merged and attempt.summary.name .. ", " .. where or where
  if attempt.event ~= "attempt" then
    return ("attempt with no verdict: %s (%s)"):format(attempt.reason or "still open", where)
  end
  local how = attempt.signal and " by " .. attempt.signal or ""
  local phase = attempt.phase and attempt.phase ~= "call" and " in " .. attempt.phase or ""
  local duration = words.duration(attempt.duration or 0)
  local format = "%s: %s%s%s after %s (%s)"
  local title = attempt.trial and ("%s, trial %d"):format(attempt.arm, attempt.trial)
    or ("attempt %d"):format(attempt.number or 0)
  return format:format(title, attempt.state, how, phase, duration, where)
end

---@param record table
---@param output? string
local function write_details(record, output)
  if record.message then
    io.stdout:write(phrases.cause(record), "\n")
  end
  if record.event == "result" and record.cause_id then
    local name = record.cause_name and (" (%s)"):format(record.cause_name) or ""
    local rank = record.rank and (", first in rank %d"):format(record.rank) or ""
    local line = record.cause ~= record.message and ": " .. record.cause or ""
    io.stdout:write(words.line(("cause %s%s%s%s"):format(record.cause_id, name, rank, line)), "\n")
    io.stdout:write(record.kernel and words.line("kernel " .. record.kernel) .. "\n" or "")
  end
  if record.event == "result" and record.known then
    io.stdout:write(phrases.known(record), "\n")
  end
  if output then
    local text = words.plain(output):gsub("^\n", "")
    io.stdout:write(text, text:sub(-1) == "\n" and "" or "\n")
  end
end

---@param arguments table
local function show(arguments)
  local results = sources.read(arguments.sources, arguments)
  local result = results:expect(arguments.node, results:name())
  local note = result.reason or result.quarantined and "quarantined" or result.flaky and "flaky"
  local state = result.state .. (note and " (" .. note .. ")" or "")
  io.stdout:write(phrases.title(result), "\n", state, "\n")
  if result.source then
    io.stdout:write("from ", words.line(phrases.origin(result)), "\n")
  end
  local attempts = attempts_of(results, result.node)
  local has_own = tables.any(attempts, function(attempt)
    return not result.source or attempt.time == result.time
  end)
  write_details(result, not has_own and results:output_of(result) or nil)
  for _, attempt in ipairs(attempts) do
    io.stdout:write("\n=== ", words.line(heading(attempt, not results:sole_run())), " ===\n")
    write_details(attempt, attempt.run_events:output(attempt))
  end
end

function commands.show(command)
  command:description "Shows a test's result, and each of its attempts in any run, with its output."
  flags.add_sources(command)
  local help = "The test's exact ID, or the path of a file that could not be collected."
  command:option("--node", help):argname("ID"):count(1)
  return show
end

return commands
