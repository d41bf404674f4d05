--- What every format of a report says first: the unfinished rounds, and the counts.
local phrases = require "outlast.text.phrases"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local headline = {}

local MAX_ROUNDS = 5

--- One line for each unfinished round, such as "Unfinished: 27 of 1,848 reruns done in again".
---@param data outlast.Report
---@param show fun(name: string): any makes a name safe in the format
---@return table[] # each a list of pieces
function headline.rounds(data, show)
  local lines = {}
  for index = 1, math.min(#data.unfinished, MAX_ROUNDS) do
    local round = data.unfinished[index]
    local total = words.count(round.total, round.is_rerun and "rerun" or "test")
    lines[index] = {
      round.live and "Still running: " or "Unfinished: ",
      ("%s of %s done in "):format(words.number(round.done), total),
      show(round.name),
      round.eta and ", ETA " .. words.duration(round.eta) or "",
    }
  end
  if #data.unfinished > MAX_ROUNDS then
    local rest = words.count(#data.unfinished - MAX_ROUNDS, "more round is", "more rounds are")
    table.insert(lines, { rest .. " unfinished" })
  end
  return lines
end

--- Such as "9 tests: 7 passed, 2 failed". A test that a live run has yet to reach is not missed.
---@param data outlast.Report
---@return string
function headline.totals(data)
  local missed = data.totals.missed - data.waiting
  local tally = tables.overlay(data.totals, { flaky = #data.flaky, missed = missed })
  if data.waiting == 0 then
    return phrases.totals(tally)
  end
  local done = data.waiting < tally.total and phrases.counts(tally) .. ", " or ""
  local total = words.count(tally.total, "test")
  return ("%s: %s%s pending"):format(total, done, words.number(data.waiting))
end

return headline
