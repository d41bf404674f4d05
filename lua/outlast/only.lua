--- The `--only` filter: a comma list of states, reasons, signals, signatures, and labels such as
--- "flaky" and "bad".
local expect = require "outlast.expect"
local policy = require "outlast.policy"
local tables = require "outlast.tables"
local vocabulary = require "outlast.vocabulary"
local words = require "outlast.words"

--- Every word that fits a result.
---@param result outlast.Result
---@return string[]
local function words_for(result)
  local fitting = tables.join({ result.state }, result.signals)
  fitting[#fitting + 1] = result.reason
  fitting[#fitting + 1] = result.signature
  fitting[#fitting + 1] = vocabulary.is_quarantined(result) and "quarantined" or nil
  fitting[#fitting + 1] = result.known and "known" or nil
  fitting[#fitting + 1] = result.flaky and "flaky" or nil
  fitting[#fitting + 1] = result.order_dependent and "order-dependent" or nil
  fitting[#fitting + 1] = result.failed_earlier and "failed-earlier" or nil
  fitting[#fitting + 1] = result.predates_change and "predates-change" or nil
  fitting[#fitting + 1] = vocabulary.is_bad(result) and "bad" or nil
  return fitting
end

--- The signatures that the runs' policies know, and the labels that other sources bring.
---@param merged outlast.Merged
---@return table<string, any>
local function labels_in(merged)
  local labels, any_file = {}, false
  for _, account in ipairs(merged.accounts) do
    any_file = any_file or not account.signatures
    for _, name in ipairs(account.signatures or {}) do
      labels[name] = true
    end
  end
  labels = any_file and tables.overlay(labels, policy.load({}).policy.signatures) or labels
  for result in merged:each "notable" do
    for _, word in ipairs(words_for(result)) do
      labels[word] = true
    end
  end
  return labels
end

--- A misspelt word is an error: it would otherwise pass for "no such tests".
---@param which string
---@param merged outlast.Merged
---@return fun(result: outlast.Result): boolean
return function(which, merged)
  local known = tables.join(
    { "bad", "flaky", "known", "wedge", "order-dependent", "failed-earlier", "predates-change" },
    vocabulary.states,
    vocabulary.reasons,
    vocabulary.signals
  )
  known = tables.join(known, tables.keys(labels_in(merged)))
  local spellings, wanted = {}, {}
  for _, word in ipairs(known) do
    spellings[word:lower()] = word
  end
  for part in (which .. ","):gmatch "([^,]*)," do
    local word = words.trim(part)
    word = spellings[word:lower()] or word
    if not word:find "^SIG%d+$" then
      expect.one_of(word, known, "word for --only")
    end
    wanted[word] = true
  end
  return function(result)
    for _, word in ipairs(words_for(result)) do
      if wanted[word] then
        return true
      end
    end
    return false
  end
end
