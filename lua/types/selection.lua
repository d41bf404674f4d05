---@meta outlast.core.selection
local selection = {}

--- A test is selected if it meets every rule that is present.
---@class outlast.SelectionRules
---@field targets? table<string, integer> each target's position; one must contain the test
---@field listed? table<string, any> by node
---@field rerun? table<string, any> by node
---@field regex? outlast.Regex
---@field unmasked? string[] the nodes with no secret masked, for `regex` to match

---@param nodes string[]
---@param rules outlast.SelectionRules
---@param shard? integer from 1
---@param shards? integer
---@return string[] selected in their order
---@return integer elsewhere how many more meet the rules, but are in other shards
---@return table<string, integer> first_target by node: the position of its first target
---@return table<integer, any> used the positions of the targets that contain a test
function selection.choose(nodes, rules, shard, shards) end

--- See src/merge/plan.h.
---@param node string
---@param shards integer
---@return integer shard from 1
function selection.shard_of(node, shards) end

return selection
