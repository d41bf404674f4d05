--- `outlast list`.
local flags = require "outlast.cli.flags"
local only = require "outlast.query.only"
local sources = require "outlast.query.sources"
local specs = require "outlast.api.specs"
local spreadsheet = require "outlast.text.spreadsheet"
local words = require "outlast.util.words"

---@type outlast.Commands
local commands = {}

local COLUMNS = {
  "node", "state", "reason", "attempts", "flaky", "duration", "signals", "signature", "message",
  "gpu", "known", "quarantined", "source", "architecture", "hip", "framework", "order_dependent",
  "failed_earlier", "predates_change", "cause_id", "cause", "cause_name", "kernel", "rank",
}

---@type table<string, fun(result: outlast.Result, results: outlast.Merged): string>
local FORMATS = {
  ids = function(result)
    local has_controls = result.node:find "[\0-\8\10-\31\127]"
    return (has_controls and words.line(result.node) or result.node) .. "\n"
  end,
  jsonl = function(result, results)
    return results.table:line(result.node)
  end,
  csv = function(result)
    return spreadsheet.row(result, COLUMNS)
  end,
}

function commands.list(command)
  command:description "Lists tests. --select, --exclude and --defer can read ids and csv output."
  command:epilog "Example:\n   outlast list runs/first --only SIGABRT,timedout > again.txt"
  flags.add_sources(command)
  command:option("--format", "The output format.", "ids"):choices { "ids", "jsonl", "csv" }
  flags.add(command, { specs.only })
  return function(arguments)
    local results = sources.read(arguments.sources, arguments)
    local wanted = only.select(results, arguments.only)
    if arguments.format == "csv" then
      io.stdout:write("test_name,", table.concat(COLUMNS, ",", 2), "\n")
    end
    for _, result in ipairs(wanted) do
      io.stdout:write(FORMATS[arguments.format](result, results))
    end
  end
end

return commands
