--- The `--only` filter: a comma list of states, reasons, signals, signatures, causes, and labels
--- such as "flaky" and "bad". src/merge/query.h matches them.
local expect = require "outlast.util.expect"
local policy = require "outlast.policy"
local policy_causes = require "outlast.policy.causes"
local states = require "outlast.model.states"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local only = {}

---@param merged outlast.Merged
---@return string[]
local function cause_names(merged)
  return tables.map(merged.cause_rules, function(rule)
    return rule.name
  end)
end

--- The names that the policies define. The default policy counts if a source is not a run.
---@param merged outlast.Merged
---@return string[]
local function defined_names(merged)
  local any_file = tables.any(merged.summaries, function(summary)
    return not summary.signatures
  end)
  local causes = cause_names(merged)
  local default = any_file and tables.keys(policy.load({}).policy.signatures) or {}
  return tables.join(tables.keys(merged.own_signatures), merged.added_signatures, default, causes)
end

--- An entry of a policy's `causes` with groups in its pattern makes causes named "ENTRY: TEXT".
---@param merged outlast.Merged
---@param word string
---@return string[] # the IDs of those causes, if `word` is such an entry
local function split_causes(merged, word)
  local is_entry = tables.set(cause_names(merged))
  if not is_entry[word] then
    return {}
  end
  return tables.map(merged:list("troubled"):groups "cause", function(group)
    local first = group.results[1]
    local name = first.cause_name or ""
    return not is_entry[name] and name:sub(1, #word + 2) == word .. ": " and first.cause_id
  end)
end

--- A misspelt word is an error, since it would otherwise look like "no such tests".
---@param which string
---@param merged outlast.Merged
---@return string # the words, joined by commas and spelt as in results
function only.parse(which, merged)
  local in_use = merged:list("notable"):filter_words()
  local fixed = tables.join(in_use, { "wedge" }, states.all, states.reasons, states.signals)
  local known, spellings, wanted = tables.unique(tables.join(fixed, defined_names(merged))), {}, {}
  for _, word in ipairs(known) do
    spellings[word:lower()] = word
  end
  for part in (which .. ","):gmatch "([^,]*)," do
    local word = words.trim(part)
    word = spellings[word:lower()] or word
    if policy_causes.is_id(word:lower()) then -- it may be a cause that these results no longer have
      word = word:lower()
    elseif not word:find "^SIG%d+$" then
      expect.one_of(word, known, "word for --only")
    end
    wanted = tables.join(wanted, { word }, split_causes(merged, word))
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
