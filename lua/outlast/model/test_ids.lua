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

--- A target is relative to the run's root, like an ID.
---@param target string
---@return boolean
function test_ids.is_target(target)
  return not (target == "" or target:find "^/" or target:find "^%.%.?/")
end

--- A key for the subject of a record: its node or, in an experiment, one trial of the node.
---@param record { node: string, arm: string?, trial: integer? }
---@return string
function test_ids.trial_key(record)
  return record.trial and ("%d\0"):format(record.trial) .. (record.arm or "") .. "\0" .. record.node
    or record.node
end

test_ids.widen, test_ids.find, test_ids.find_all = core.widen, core.find, core.find_all
test_ids.parent = core.parent

return test_ids
