--- Which tests an experiment uses, and the order and GPU of their trials. Random choices come from
--- a hash of the seed, so the same seed gives the same schedule on any machine.
local text = require "outlast.core.text"

local schedule = {}

--- The numbers from 1 to `count`, sorted by the hash of their keys.
---@param count integer
---@param key_of fun(index: integer): string
---@return integer[]
local function shuffled(count, key_of)
  local order, hashes = {}, {}
  for index = 1, count do
    order[index], hashes[index] = index, text.sha256(key_of(index))
  end
  table.sort(order, function(one, other)
    return hashes[one] < hashes[other]
  end)
  return order
end

---@param nodes string[]
---@param design outlast.Design
---@return string[] # in their original order
function schedule.sample(nodes, design)
  local order = shuffled(#nodes, function(index)
    return ("%d sample %s"):format(design.seed, nodes[index])
  end)
  local chosen = table.move(order, 1, math.min(design.sample or #nodes, #nodes), 1, {})
  table.sort(chosen)
  for position, index in ipairs(chosen) do
    chosen[position] = nodes[index]
  end
  return chosen
end

--- `node`, `arm` and `gpu` count from 1.
---@alias outlast.Turn { node: integer, arm: integer, trial: integer, gpu: integer }

--- A block is one trial of one test under every arm, in random order, on one GPU. So a drift or a
--- faulty GPU affects all arms equally, and an experiment that stops early is still balanced. Each
--- round has one block of every test, and each test moves to the next GPU in the next round.
---@param nodes string[]
---@param design outlast.Design
---@param gpu_count integer
---@return outlast.Turn[]
function schedule.turns(nodes, design, gpu_count)
  local by_gpu, turns, longest = {}, {}, 0
  for trial = 1, design.trials do
    local round = ("%d %d "):format(design.seed, trial)
    local node_order = shuffled(#nodes, function(index)
      return round .. nodes[index]
    end)
    for _, node in ipairs(node_order) do
      local gpu = ((node - 1) * design.trials + trial - 1) % gpu_count + 1
      local arm_order = shuffled(#design.arms, function(index)
        return round .. index .. " " .. nodes[node]
      end)
      by_gpu[gpu] = by_gpu[gpu] or {}
      for _, arm in ipairs(arm_order) do
        table.insert(by_gpu[gpu], { node = node, arm = arm, trial = trial, gpu = gpu })
      end
      longest = math.max(longest, #by_gpu[gpu])
    end
  end
  for position = 1, longest do
    for gpu = 1, gpu_count do
      turns[#turns + 1] = (by_gpu[gpu] or {})[position]
    end
  end
  return turns
end

return schedule
