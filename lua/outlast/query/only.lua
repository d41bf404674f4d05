--- The `--only` filter: a comma list of states, reasons, signals, signatures, and labels such as
--- "flaky" and "bad". src/merge/query.h matches them.
local expect = require "outlast.util.expect"
local policy = require "outlast.policy"
local states = require "outlast.model.states"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local only = {}

--- The signatures of the runs' policies, and of the default policy if a source is not a run.
---@param merged outlast.Merged
---@return string[]
local function signatures_of(merged)
  local names, any_file = {}, false
  for _, summary in ipairs(merged.summaries) do
    any_file = any_file or not summary.signatures
    names = tables.overlay(names, tables.set(summary.signatures or {}))
  end
  return tables.keys(any_file and tables.overlay(names, policy.load({}).policy.signatures) or names)
end

--- A misspelt word is an error, since it would otherwise look like "no such tests".
---@param which string
---@param merged outlast.Merged
---@return string # the words, joined by commas and spelt as in results
function only.parse(which, merged)
  local in_use = merged:list("notable"):filter_words()
  local fixed = tables.join(in_use, { "wedge" }, states.all, states.reasons, states.signals)
  local known, spellings, wanted = tables.unique(tables.join(fixed, signatures_of(merged))), {}, {}
  for _, word in ipairs(known) do
    spellings[word:lower()] = word
  end
  for part in (which .. ","):gmatch "([^,]*)," do
    local word = words.trim(part)
    word = spellings[word:lower()] or word
    if not word:find "^SIG%d+$" then
      expect.one_of(word, known, "word for --only")
    end
    table.insert(wanted, word)
  end
  return table.concat(wanted, ",")
end

---@param merged outlast.Merged
---@param which? string all results, unless given
---@return outlast.ResultList
function only.select(merged, which)
  return which and merged:list():matching(only.parse(which, merged)) or merged:list()
end

return only
