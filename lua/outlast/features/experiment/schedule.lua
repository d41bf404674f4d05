--- Which tests an experiment takes, and in what order and on which GPU it runs their trials.
--- Chance comes from a hash of the seed, so the same seed gives the same on any machine.
local text = require "outlast.core.text"

local schedule = {}

--- The numbers from 1 to `count`, in the order of their lots.
---@param count integer
---@param lot_of fun(index: integer): string
---@return integer[]
local function shuffled(count, lot_of)
  local order, lots = {}, {}
  for index = 1, count do
    order[index], lots[index] = index, text.sha256(lot_of(index))
  end
  table.sort(order, function(one, other)
    return lots[one] < lots[other]
  end)
  return order
end

---@param nodes string[]
---@param design outlast.Design
---@return string[] # in their own order
function schedule.sample(nodes, design)
  local order = shuffled(#nodes, function(index)
    return ("%d sample %s"):format(design.seed, nodes[index])
  end)
  local drawn = table.move(order, 1, math.min(design.sample or #nodes, #nodes), 1, {})
  table.sort(drawn)
  for position, index in ipairs(drawn) do
    drawn[position] = nodes[index]
  end
  return drawn
end

--- `node`, `arm` and `lane` count from 1.
---@alias outlast.Turn { node: integer, arm: integer, trial: integer, lane: integer }

--- A block is one trial of one test under every arm, in random order, on one GPU. So whatever
--- drifts, or ails one GPU, meets all arms alike, and an experiment that is cut short is still
--- balanced. Each round has a block of every test, and a test moves on by one GPU in each.
---@param nodes string[]
---@param design outlast.Design
---@param lanes integer how many GPUs there are
---@return outlast.Turn[]
function schedule.turns(nodes, design, lanes)
  local by_lane, turns, longest = {}, {}, 0
  for trial = 1, design.trials do
    local round = ("%d %d "):format(design.seed, trial)
    for _, node in
      ipairs(shuffled(#nodes, function(index)
        return round .. nodes[index]
      end))
    do
      local lane = ((node - 1) * design.trials + trial - 1) % lanes + 1
      by_lane[lane] = by_lane[lane] or {}
      for _, arm in
        ipairs(shuffled(#design.arms, function(index)
          return round .. index .. " " .. nodes[node]
        end))
      do
        table.insert(by_lane[lane], { node = node, arm = arm, trial = trial, lane = lane })
      end
      longest = math.max(longest, #by_lane[lane])
    end
  end
  for position = 1, longest do
    for lane = 1, lanes do
      turns[#turns + 1] = (by_lane[lane] or {})[position]
    end
  end
  return turns
end

return schedule
