--- A listing that comes in pieces. If each test can be selected by itself, each piece goes straight
--- to the journal, so that a million IDs are never held in Lua. Otherwise the pieces are joined.
local journal = require "outlast.core.journal"
local plans = require "outlast.model.plans"
local words = require "outlast.util.words"

local PLAN_BYTES = 1 << 30

--- What has come of one file's listing.
---@class outlast.PartialPlan
---@field nodes? string[] unless they are journaled as they come
---@field elsewhere integer
---@field bytes integer
---@field problem? string why the plan cannot be journaled

---@class outlast.Pieces
---@field private launch outlast.Launch
---@field private selection outlast.Selection
---@field private partial table<string, outlast.PartialPlan?> by file
local Pieces = {}
Pieces.__index = Pieces

---@param launch outlast.Launch
---@param selection outlast.Selection
---@return outlast.Pieces
function Pieces.new(launch, selection)
  return setmetatable({ launch = launch, selection = selection, partial = {} }, Pieces)
end

--- Why these selected tests cannot be journaled, if they cannot.
---@param selected string[]
---@param bytes? integer of the file's IDs before them
---@return string? problem
---@return integer bytes with them
function Pieces.check_size(selected, bytes)
  bytes = bytes or 0
  for _, node in ipairs(selected) do
    if #node > journal.longest_id then
      local advice = "the ID %s is longer than %s: give its parameters `ids`"
      local start = words.line(node:sub(1, 1000), 100)
      return advice:format(start, words.bytes(journal.longest_id)), bytes
    end
    bytes = bytes + #node
  end
  local advice = "its IDs exceed %s: select fewer with --regex, --select or --shard"
  return bytes > PLAN_BYTES and advice:format(words.bytes(PLAN_BYTES)) or nil, bytes
end

--- A worker that dies as it lists is replaced, and the next begins again with its first piece.
---@param piece outlast.Listing
function Pieces:add(piece)
  local suite, nodes = piece.suite, piece.nodes or {}
  local partial = piece.piece > 1 and self.partial[suite]
    or { nodes = not self.selection:is_piecewise(suite) and {} or nil, elsewhere = 0, bytes = 0 }
  self.partial[suite] = partial
  if partial.nodes then
    table.move(nodes, 1, #nodes, #partial.nodes + 1, partial.nodes)
  elseif not partial.problem then
    local selected, elsewhere = self.selection:choose(suite, nodes)
    partial.elsewhere = partial.elsewhere + elsewhere
    partial.problem, partial.bytes = Pieces.check_size(selected, partial.bytes)
    if not partial.problem then
      self.launch:append(plans.record(suite, selected, piece.piece))
    end
  end
end

--- Completes the listing that follows the pieces: with its `nodes`, or with `journaled`.
---@param listing outlast.Listing
function Pieces:finish(listing)
  local partial = listing.number and self.partial[listing.suite]
  self.partial[listing.suite] = nil
  if partial and partial.problem then
    listing.state, listing.message = "error", partial.problem
  elseif partial then
    listing.nodes, listing.journaled = partial.nodes or {}, not partial.nodes and partial or nil
  end
end

return Pieces
