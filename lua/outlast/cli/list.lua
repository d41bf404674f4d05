--- `outlast list`.
local csv = require "outlast.core.csv"
local only = require "outlast.only"
local outlast = require "outlast"

local COLUMNS = {
  "node", "state", "reason", "attempts", "flaky", "duration", "signals", "signature", "message",
  "gpu", "known", "quarantined",
}

--- An apostrophe keeps a spreadsheet from taking a cell for a formula.
---@param value any
---@return string
local function cell(value)
  if type(value) == "number" or type(value) == "boolean" then
    return tostring(value)
  end
  local text = type(value) == "table" and table.concat(value, " ") or value or ""
  return text == "" and "" or csv.quote((text:gsub("^[=+@\t\r-]", "'%0")))
end

---@type table<string, fun(result: outlast.Result, results: outlast.Results): string>
local FORMATS = {
  ids = function(result)
    return result.node .. "\n"
  end,
  jsonl = function(result, results)
    return results.table:line(result.node)
  end,
  csv = function(result)
    local cells = {}
    for index, column in ipairs(COLUMNS) do
      cells[index] = cell(result[column])
    end
    return table.concat(cells, ",") .. "\n"
  end,
}

---@param arguments table
local function list(arguments)
  local results = outlast.open(arguments.folder)
  local wanted = arguments.only and only(arguments.only, results)
  if arguments.format == "csv" then
    io.stdout:write("test_name,", table.concat(COLUMNS, ",", 2), "\n")
  end
  for result in results:each() do
    if not wanted or wanted(result) then
      io.stdout:write(FORMATS[arguments.format](result, results))
    end
  end
end

---@param parser table
---@return outlast.Handlers
return function(parser)
  local command = parser:command("list"):summary "List a run's tests and results."
  command:description "Lists a run's tests. --select, --exclude and --defer read ids and csv."
  command:epilog "Example:\n   outlast list runs/first --only SIGABRT,timedout > again.txt"
  command:argument("folder", "The run folder."):argname "RUN"
  command:option("--format", "What to print of each.", "ids"):choices { "ids", "jsonl", "csv" }
  command
    :option(
      "--only",
      "A comma list of states, reasons, signal names, signatures, flaky, known or bad."
    )
    :argname "WHICH"
  return { list = list }
end
