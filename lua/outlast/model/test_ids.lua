--- Test IDs, and their lookup in tables keyed by pytest targets: a test with or without its
--- parameters, a class, a file or a folder. Only whole components match, never a prefix.
local core = require "outlast.core.plan"
local tables = require "outlast.util.tables"

local test_ids = {}

--- The file that a node is in.
---@param node string
---@return string
function test_ids.suite_of(node)
  return node:match "^(.-)::" or node
end

--- The files of nodes, or the paths of targets, each once.
---@param nodes string[]
---@return string[]
function test_ids.suites_of(nodes)
  return tables.unique(tables.map(nodes, test_ids.suite_of))
end

--- A key for the subject of a record: its node or, in an experiment, one trial of the node.
---@param record { node: string, arm: string?, trial: integer? }
---@return string
function test_ids.trial_key(record)
  return record.trial and ("%d\0"):format(record.trial) .. (record.arm or "") .. "\0" .. record.node
    or record.node
end

test_ids.widen, test_ids.find = core.widen, core.find

--- Iterates over the entries whose targets contain the node, narrowest first.
---@generic V
---@param entries table<string, V>
---@param node string
---@return fun(): V?
function test_ids.covering(entries, node)
  ---@type string?
  local target = next(entries) and node
  return function()
    while target do
      local entry = entries[target] or entries[target .. "/"]
      target = test_ids.widen(target)
      if entry then
        return entry
      end
    end
    return nil
  end
end

return test_ids
