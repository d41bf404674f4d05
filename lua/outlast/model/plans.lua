--- A file's plan, as journal records.
local plans = {}

local PIECE_BYTES = 1 << 20

---@param suite string
---@param nodes string[]
---@param piece integer from 1
---@return table
function plans.record(suite, nodes, piece)
  return { event = "plan", suite = suite, nodes = nodes, piece = piece > 1 and piece or nil }
end

--- Calls `append` for each piece. There is one even if the plan is empty.
---@param suite string
---@param nodes string[]
---@param append fun(record: table)
function plans.write(suite, nodes, append)
  local piece, count, at = 1, #nodes, 1
  repeat
    local part, bytes = {}, 0
    while at <= count and bytes < PIECE_BYTES do
      part[#part + 1], at, bytes = nodes[at], at + 1, bytes + #nodes[at]
    end
    append(plans.record(suite, part, piece))
    piece = piece + 1
  until at > count
end

return plans
