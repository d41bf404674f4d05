---@meta outlast.core.causes
--- See src/cause/cause.h and src/merge/causes.h.
local causes = {}

--- What a bad or flaky result has of its cause.
---@class outlast.CauseFields
---@field cause_id? string
---@field cause? string the line that matters
---@field cause_name? string from a policy
---@field kernel? string
---@field rank? integer

--- An entry of a policy's `causes`, as the journal has it.
---@class outlast.CauseRule
---@field name string
---@field patterns? string[]
---@field nodes? string[]
---@field ids? string[]

---@class outlast.CauseRules

---@param rules outlast.CauseRule[] the first that matches applies
---@return outlast.CauseRules
function causes.compile(rules) end

---@param failure table an attempt, a result or an incident
---@param output? string
---@param rules? outlast.CauseRules
---@return outlast.CauseFields
function causes.find(failure, output, rules) end

--- Sets the causes of the listed results.
---@param results outlast.Table
---@param list outlast.ResultList
---@param folders (string|false)[] the run folder of each source
---@param rules? outlast.CauseRules
function causes.find_all(results, list, folders, rules) end

--- The same for one result, whose output is given.
---@param results outlast.Table
---@param node string
---@param output string
---@param rules? outlast.CauseRules
function causes.find_one(results, node, output, rules) end

return causes
