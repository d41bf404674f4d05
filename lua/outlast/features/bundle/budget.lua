--- Fitting a bundle's contents into its size cap, which is of the unpacked files.
local Contents = require "outlast.features.bundle.contents"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local budget = {}

--- A shorter piece of a log is of no use.
local SHORTEST_CUT = 4096

--- What the manifest says of one file takes no more than this, beside its path.
local ENTRY_BYTES, MANIFEST_BYTES = 256, 1024

local GAP = "\n[outlast: %d bytes were cut here, to fit the bundle]\n"

---@class outlast.Packing: outlast.Item
---@field parts outlast.Part[]
---@field whole? integer its size before it was cut

---@param item outlast.Item
---@return outlast.Packing
local function whole(item)
  return tables.overlay(item, { parts = { item.text or { item.path, 0, item.size } } })
end

--- The end of a log says the most.
---@param item outlast.Item
---@param room integer
---@return outlast.Packing
local function cut(item, room)
  local kept = room - #GAP:format(item.size)
  local head, gap = kept // 4, GAP:format(item.size - kept)
  local parts = { { item.path, 0, head }, gap, { item.path, item.size - kept + head, kept - head } }
  return tables.overlay(item, { parts = parts, size = kept + #gap, whole = item.size })
end

--- The small ones go in whole, and the rest share what is left.
---@param items outlast.Item[] of one rank
---@param room integer
---@param fates table<outlast.Item, outlast.Packing?>
---@return integer room
local function share(items, room, fates)
  table.sort(items, function(one, other)
    return one.size < other.size or one.size == other.size and one.name < other.name
  end)
  local total = 0
  for _, item in ipairs(items) do
    total = total + item.size
  end
  for index, item in ipairs(items) do
    local fair = total <= room and room or math.max(room // (#items - index + 1), SHORTEST_CUT)
    if item.size <= math.min(item.is_text and fair or room, room) then
      fates[item] = whole(item)
    elseif item.is_text and fair <= room then
      fates[item] = cut(item, fair)
    end
    room, total = room - (fates[item] and fates[item].size or 0), total - item.size
  end
  return room
end

--- What is essential goes in whatever the cap. Adds to `contents.left_out`.
---@param contents outlast.Contents
---@param cap integer
---@return outlast.Packing[]
function budget.fit(contents, cap)
  local room, by_rank, fates, packings = cap - MANIFEST_BYTES, {}, {}, {}
  for _, omission in ipairs(contents.left_out) do
    room = room - ENTRY_BYTES - #omission.path - #omission.reason
  end
  for _, item in ipairs(contents.items) do
    room = room - ENTRY_BYTES - #item.name
    if item.rank == Contents.RANK.essential then
      fates[item], room = whole(item), room - item.size
    else
      by_rank[item.rank] = by_rank[item.rank] or {}
      table.insert(by_rank[item.rank], item)
    end
  end
  for rank = 1, Contents.RANK.cores do
    room = share(by_rank[rank] or {}, math.max(room, 0), fates)
  end
  for _, item in ipairs(contents.items) do
    packings[#packings + 1] = fates[item]
    if not fates[item] then
      contents:leave_out(item.name, budget.reason(cap), item.size)
    end
  end
  return packings
end

---@param cap integer
---@return string
function budget.reason(cap)
  return ("there was no room for it within bundle.max_bytes, %s"):format(words.bytes(cap))
end

return budget
