--- A command has no agent to say how its test ended. This gives the ways in which an agent might
--- have reported what the command printed, so that its cause can be compared with a trial's.
local regex = require "outlast.core.regex"
local tables = require "outlast.util.tables"

--- The title of the last failure in the report of pytest or unittest, and the summary after it.
local FAILURE_TITLE = regex.compile [[(?s)\A.*\n(?:_+ [^\n]* _+|(?:ERROR|FAIL): [^\n]*\n-{70})\n]]
local SUMMARY = regex.compile [[(?s)^(?:={3,} |-{70}\nRan ).*]]

---@class outlast.Reading
---@field output string
---@field message? string
---@field signal? string

--- The stacks of the command's Python, in the place of a worker's own.
---@param attempt outlast.Attempt
---@param output string
---@return outlast.Reading?
local function of_hang(attempt, output)
  local before, python =
    output:match "^(.-stacks at the deadline %-%-%-\n).-Python stacks of process [^\n]*\n(.*)"
  return before and { message = attempt.message, output = before .. python }
end

---@param output string
---@return outlast.Reading?
local function of_report(output)
  local _, last = FAILURE_TITLE:find(output)
  local traceback = last and SUMMARY:replace(output:sub(last + 1), "")
  return traceback and { output = output .. "\n--- outlast: traceback ---\n" .. traceback }
end

--- CTest numbers the lines of each test, and does not print its exit status.
---@param output string
---@param usual outlast.Attempt
---@return outlast.Reading?
local function of_ctest(output, usual)
  local number, ending = output:match "Test +#(%d+): [^\n]-(%*%*%*[^\n]*)"
  local own = {}
  for line in output:gmatch(("\n%s: ([^\n]*)"):format(number or "%z")) do
    table.insert(own, line)
    own = line:find "^Test timeout computed" and {} or own
  end
  local printed = table.concat(own, "\n") .. "\n"
  local last_line = (usual.message or ""):match "^exited with status %d+: (.*)" or ""
  local is_alike = number
    and (ending:find "^%*%*%*Exception" ~= nil) == (usual.signal ~= nil)
    and printed:find(last_line, 1, true)
  return is_alike and { output = printed, message = usual.message, signal = usual.signal } or nil
end

--- The likeliest comes first.
---@param attempt outlast.Attempt of the command
---@param output string
---@param usual outlast.Attempt|{} a failure of the same test under its agent
---@return outlast.Reading[]
return function(attempt, output, usual)
  local status = (attempt.message or ""):match "^exited with status (%d+)"
  if not status then
    return { of_hang(attempt, output) }
  end
  local quotes_message = usual.message and output:find(usual.message, 1, true)
  return tables.join(
    { of_report(output) },
    { of_ctest(output, usual) },
    { quotes_message and { output = output, message = usual.message } or nil },
    { { output = output, message = "the process exited with status " .. status } }
  )
end
