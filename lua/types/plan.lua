---@meta outlast.core.plan
--- See src/merge/plan.h.
local plan = {}

---@param target string
---@return string? # the next wider target
function plan.widen(target) end

---@param node string
---@return string? parent its class or its file; nil for a file
---@return string? name the rest
function plan.parent(node) end

---@generic V
---@param entries table<string, V> by target
---@param node string
---@return V? # the entry of the narrowest target that contains the node
function plan.find(entries, node) end

---@generic V
---@param entries table<string, V> by target
---@param node string
---@return V[] # the entries of all targets that contain the node, narrowest first
function plan.find_all(entries, node) end

--- Appends each test's ID to the list of every target that contains it.
---@param tests outlast.ResultList|string[]
---@param targets table<string, string[]>
---@param is_first_enough? boolean
function plan.members(tests, targets, is_first_enough) end

---@param tests outlast.ResultList of one file
---@param is_surveyed? boolean
---@param excluded table<string, { reason: string }?>
---@param lifts_quarantine? boolean
---@return outlast.ResultList runnable
---@return { node: string, reason: string? }[] changes with no reason, the test's failure becomes
--- its verdict
function plan.sort(tests, is_surveyed, excluded, lifts_quarantine) end

--- Splits a file's tests into groups that can each share a process, and keeps their order.
---@param tests outlast.ResultList
---@param suspects table<string, true> they share no group with other tests
---@param variants? table the file's variants
---@param ... table the policy's `serial`, `isolated` and `multi_gpu`, and the launch's `ordered`
---@return outlast.ResultList[]
function plan.split(tests, suspects, variants, ...) end

---@param tests outlast.ResultList
---@param seconds table<string, number> by node
---@return number sum
---@return integer found how many of the tests have an entry
function plan.sum(tests, seconds) end

return plan
