--- Divides tests among shards.
local selection = require "outlast.core.selection"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"

--- A file is split into pieces of at most 1/8 of a shard's time. Smaller pieces would balance the
--- shards a little better, but more shards would have to import the file.
local PIECES_PER_SHARD = 8

---@alias outlast.Piece { nodes: string[], seconds: number }

---@param nodes string[] grouped by file
---@param count integer
---@param durations outlast.Durations
---@return outlast.Piece[] longest first
local function pieces_of(nodes, count, durations)
  local total, pieces = 0, {}
  for _, node in ipairs(nodes) do
    total = total + durations:of_node(node)
  end
  for _, node in ipairs(nodes) do
    local piece, seconds = pieces[#pieces], durations:of_node(node)
    if
      not piece
      or test_ids.suite_of(piece.nodes[1]) ~= test_ids.suite_of(node)
      or piece.seconds + seconds > total / count / PIECES_PER_SHARD
    then
      piece = { nodes = {}, seconds = 0 }
      pieces[#pieces + 1] = piece
    end
    piece.nodes[#piece.nodes + 1], piece.seconds = node, piece.seconds + seconds
  end
  return tables.ranked(pieces, function(piece)
    return -piece.seconds
  end)
end

--- Each piece goes to the shard with the least work so far.
---@param nodes string[]
---@param count integer
---@param durations outlast.Durations
---@return table<string, integer> shards by node
local function balance(nodes, count, durations)
  local loads, shards = {}, {}
  for _, piece in ipairs(pieces_of(nodes, count, durations)) do
    local least = 1
    for index = 2, count do
      least = (loads[index] or 0) < (loads[least] or 0) and index or least
    end
    loads[least] = (loads[least] or 0) + piece.seconds
    for _, node in ipairs(piece.nodes) do
      shards[node] = least
    end
  end
  return shards
end

--- Without durations, this uses the hash of --shard, which balances as well as any estimate.
---@param nodes string[]
---@param count integer
---@param durations? outlast.Durations
---@return string[][] parts
local function split(nodes, count, durations)
  local parts, balanced = {}, durations and balance(nodes, count, durations) or {}
  for index = 1, count do
    parts[index] = {}
  end
  for _, node in ipairs(nodes) do
    table.insert(parts[balanced[node] or selection.shard_of(node, count)], node)
  end
  return parts
end

return { split = split }
