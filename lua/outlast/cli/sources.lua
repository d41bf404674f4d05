--- What the commands that read sources have in common.
local console = require "outlast.core.console"
local flags = require "outlast.cli.flags"
local outlast = require "outlast"
local words = require "outlast.words"

local sources = {}

--- With thousands of JUnit files, the same thing would be said of each.
local MOST_WARNINGS = 20

sources.HELP = "Run folders, JSON Lines, JUnit XML or run_tests.py logs, compressed or not."

---@param command table
function sources.add_flags(command)
  flags.add(command, {
    {
      "--by-order",
      "Let the later source win, whatever the times: for undated ones and bad clocks.",
    },
    {
      "--policy NAME|FILE",
      "Label failures that lack them with this policy's signatures and known issues.",
      repeatable = true,
    },
  })
end

---@param command table
function sources.add(command)
  command:argument("sources", sources.HELP):args("+"):argname "SOURCE"
  sources.add_flags(command)
end

---@param merged outlast.Merged
function sources.warn(merged)
  if merged.warnings[1] then
    local text = words.some(merged.warnings, MOST_WARNINGS, "\noutlast: warning: ")
    console.write(words.plain("outlast: warning: " .. text) .. "\n")
  end
end

--- Reads them, and passes on any warnings.
---@param names string[]
---@param options outlast.MergeOptions
---@return outlast.Merged
function sources.read(names, options)
  local merged = outlast.read(names, options)
  sources.warn(merged)
  return merged
end

return sources
