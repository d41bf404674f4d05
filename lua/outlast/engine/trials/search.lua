--- Reduces a list to the items that cause some effect.
local text = require "outlast.core.text"

local search = {}

--- Removes halves, then quarters and so on, while the remaining items still have the effect. A
--- removal is kept only if the effect was seen. So missing the effect by chance leaves too many
--- items, never too few. For k culprits among n items, calls `has_effect` about 2 k log2(n) times.
---@generic T
---@param items T[] these have the effect, and an empty list does not
---@param has_effect fun(part: T[]): boolean
---@param size? integer the size of the first pieces to remove
---@return T[] # in the original order; removing any single item loses the effect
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

--- The name of the arm for a part. The same part gets the same name in every launch.
---@param prefix string
---@param part string[]
---@return string
function search.arm_for(prefix, part)
  return ("%s-%d-%s"):format(prefix, #part, text.sha256(table.concat(part, "\0")):sub(1, 12))
end

return search
