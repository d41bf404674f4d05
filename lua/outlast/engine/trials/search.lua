--- Cutting a list down to the part of it that has some effect.
local text = require "outlast.core.text"

local search = {}

--- Takes out halves, then quarters and so on, for as long as what is left has the effect. Only what
--- has been seen to have it is ever kept, so missing the effect by chance leaves too much, and
--- never too little. For k culprits among n it asks about 2 k log2(n) times.
---@generic T
---@param items T[] which have the effect, as none at all do not
---@param has_effect fun(part: T[]): boolean
---@param size? integer of the first pieces to take out
---@return T[] # in their order, with none that can be spared by itself
function search.shrink(items, has_effect, size)
  size = size or (#items + 1) // 2
  while #items > 1 do
    local first, before = 1, #items
    while first <= #items do
      local rest = table.move(items, 1, first - 1, 1, {})
      table.move(items, first + size, #items, first, rest)
      if rest[1] and has_effect(rest) then
        items = rest
      else
        first = first + size
      end
    end
    if size == 1 and #items == before then
      break
    end
    size = (math.min(size, #items) + 1) // 2
  end
  return items
end

--- The arm under which a part is tried. It is the same for the same part, in any launch.
---@param prefix string
---@param part string[]
---@return string
function search.arm_for(prefix, part)
  return ("%s-%d-%s"):format(prefix, #part, text.sha256(table.concat(part, "\0")):sub(1, 12))
end

return search
