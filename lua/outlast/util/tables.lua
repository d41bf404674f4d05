--- Small helpers for tables.
local tables = {}

---@param map table<string, any>
---@return string[] keys sorted
function tables.keys(map)
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = key
  end
  table.sort(keys)
  return keys
end

--- Like pairs, in the order of the keys.
---@generic V
---@param map table<string, V>
---@return fun(): string, V
function tables.sorted(map)
  local keys, index = tables.keys(map), 0
  return function()
    index = index + 1
    return keys[index], map[keys[index]]
  end
end

---@param list any[]
---@return table<any, true>
function tables.set(list)
  local set = {}
  for _, value in ipairs(list) do
    set[value] = true
  end
  return set
end

--- A new list with the elements of all the lists, in order.
---@param ... any[]
---@return any[]
function tables.join(...)
  local joined = {}
  for _, list in ipairs { ... } do
    table.move(list, 1, #list, #joined + 1, joined)
  end
  return joined
end

--- A new table with the entries of all the tables; later entries win.
---@param ... table
---@return table
function tables.overlay(...)
  local result = {}
  for _, map in ipairs { ... } do
    for key, value in pairs(map) do
      result[key] = value
    end
  end
  return result
end

--- A new list without duplicates, in order of first appearance.
---@generic T
---@param list T[]
---@return T[]
function tables.unique(list)
  local unique, seen = {}, {}
  for _, element in ipairs(list) do
    if not seen[element] then
      unique[#unique + 1], seen[element] = element, true
    end
  end
  return unique
end

--- A new list, sorted by ascending rank. The sort is stable.
---@generic T
---@param list T[] with no repeats
---@param rank_of fun(element: T): number|string
---@return T[]
function tables.ranked(list, rank_of)
  local sorted, ranks, places = {}, {}, {}
  for place, element in ipairs(list) do
    sorted[place], ranks[element], places[element] = element, rank_of(element), place
  end
  table.sort(sorted, function(one, other)
    return ranks[one] < ranks[other] or ranks[one] == ranks[other] and places[one] < places[other]
  end)
  return sorted
end

---@generic T
---@param list T[]
---@param key_of fun(element: T): any
---@return T[][] # in order of first appearance
function tables.grouped(list, key_of)
  local groups, by_key = {}, {}
  for _, element in ipairs(list) do
    local key = key_of(element)
    if not by_key[key] then
      by_key[key] = {}
      table.insert(groups, by_key[key])
    end
    table.insert(by_key[key], element)
  end
  return groups
end

---@generic T
---@param list T[]
---@param matches fun(element: T): any
---@return boolean
function tables.any(list, matches)
  for _, element in ipairs(list) do
    if matches(element) then
      return true
    end
  end
  return false
end

--- A new list of what `convert` returns for each element. A nil or false is left out.
---@generic T, U
---@param list T[]
---@param convert fun(element: T): U|false|nil
---@return U[]
function tables.map(list, convert)
  local converted = {}
  for _, element in ipairs(list) do
    converted[#converted + 1] = convert(element) or nil
  end
  return converted
end

--- A copy of a table, without these keys.
---@generic T: table
---@param map T
---@param keys any[]
---@return T
function tables.omit(map, keys)
  local kept = tables.overlay(map)
  for _, key in ipairs(keys) do
    kept[key] = nil
  end
  return kept
end

--- A new list, without the elements for which `is_dropped` is true.
---@generic T
---@param list T[]
---@param is_dropped fun(element: T): any
---@return T[]
function tables.without(list, is_dropped)
  local kept = {}
  for _, element in ipairs(list) do
    if not is_dropped(element) then
      table.insert(kept, element)
    end
  end
  return kept
end

--- Whether two tables have the same entries, compared by identity.
---@param one table
---@param other table
---@return boolean
function tables.equal(one, other)
  for key in pairs(tables.overlay(one, other)) do
    if one[key] ~= other[key] then
      return false
    end
  end
  return true
end

--- Whether a value is a list of at least one string, and nothing else.
---@param value any
---@return boolean
function tables.is_string_list(value)
  local count = 0
  for _ in pairs(type(value) == "table" and value or {}) do
    count = count + 1
    if type(value[count]) ~= "string" or value[count]:find "\0" then
      return false
    end
  end
  return count > 0
end

--- Wraps a single value in a list. A table is returned unchanged.
---@param value any
---@return any[]
function tables.listed(value)
  return type(value) == "table" and value or { value }
end

return tables
