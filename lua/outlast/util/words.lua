--- Formatting numbers, sizes, lists and commands for messages.
local tables = require "outlast.util.tables"
local text = require "outlast.core.text"

local words = {}

---@param number integer
---@return string # such as "22,962"
function words.number(number)
  local grouped = ("%d"):format(number):reverse():gsub("%d%d%d", "%0,"):reverse()
  return (grouped:gsub("^,", ""))
end

---@param count integer
---@param noun string
---@param plural? string
---@return string # such as "1 test" or "2 tests"
function words.count(count, noun, plural)
  return words.number(count) .. " " .. (count == 1 and noun or plural or noun .. "s")
end

---@param seconds number
---@return string # such as "0.25s", "42s", "3m07s" or "2h05m"
function words.duration(seconds)
  local whole = math.floor(seconds)
  if seconds < 10 then
    return ("%.2fs"):format(seconds)
  elseif seconds < 60 then
    return whole .. "s"
  elseif seconds < 3600 then
    return ("%dm%02ds"):format(whole // 60, whole % 60)
  end
  return ("%dh%02dm"):format(whole // 3600, whole % 3600 // 60)
end

---@param bytes number
---@return string # such as "1.5 GiB"
function words.bytes(bytes)
  for _, unit in ipairs { "bytes", "KiB", "MiB", "GiB" } do
    if bytes < 1024 then
      return ("%.4g %s"):format(bytes, unit)
    end
    bytes = bytes / 1024
  end
  return ("%.4g TiB"):format(bytes)
end

local UNITS = { [""] = 1, K = 1 << 10, M = 1 << 20, G = 1 << 30, T = 1 << 40 }

--- Parses a size. Returns nil if it is not valid.
---@param size any bytes, or such as "10G" or "512 MiB"
---@return integer? bytes
function words.size(size)
  local digits, unit = tostring(size):upper():match "^([%d.]+)%s*([KMGT]?)I?B?$"
  local count = type(size) == "number" and size or tonumber(digits or "")
  local bytes = count and count >= 0 and count * 1.0 * UNITS[type(size) == "number" and "" or unit]
  return bytes and math.tointeger(math.floor(math.min(bytes, 2 ^ 62))) or nil
end

words.plain, words.line = text.plain, text.line

--- Like `words.line`, but shortened in the middle: IDs differ at both ends.
---@param bytes string
---@param width integer
---@return string
function words.shorten_middle(bytes, width)
  local line, tail = words.line(bytes), width // 2
  if utf8.len(line) <= width or tail == 0 then
    return words.line(line, width)
  end
  return words.line(line, width - tail) .. line:sub(utf8.offset(line, -tail))
end

--- Like `words.plain`, and escaped for HTML or XML.
words.markup = text.markup

---@param line string
---@return string
function words.trim(line)
  local first = line:find "%S"
  return first and line:match(".*%S", first) or ""
end

--- A short form of `name` that is safe in a file name.
---@param name string
---@return string
function words.slug(name)
  return name:gsub("[^%w_-]", "_"):sub(1, 60)
end

--- Quotes a word for a shell, if it needs quotes.
---@param word string
---@return string
function words.quote(word)
  return word:match "^[%w_@%%+=:,./-]+$" or ("'" .. word:gsub("'", [['\'']]) .. "'")
end

--- A command as a shell line.
---@param arguments string[]
---@return string
function words.command(arguments)
  return table.concat(tables.map(arguments, words.quote), " ")
end

--- The first `most` elements of a list, and how many more there are.
---@param list string[]
---@param most integer
---@param separator? string
---@return string
function words.some(list, most, separator)
  separator = separator or ", "
  local shown = table.concat(list, separator, 1, math.min(#list, most))
  return #list > most and ("%s%sand %s more"):format(shown, separator, words.number(#list - most))
    or shown
end

---@param a string
---@param b string
---@return integer edits
local function edit_distance(a, b)
  local above = {}
  for j = 0, #b do
    above[j] = j
  end
  for i = 1, #a do
    local row = { [0] = i }
    for j = 1, #b do
      local change = a:byte(i) == b:byte(j) and 0 or 1
      row[j] = math.min(above[j] + 1, row[j - 1] + 1, above[j - 1] + change)
    end
    above = row
  end
  return above[#b]
end

--- Advice for a name that is not in `known`: the nearest known name, or else a list of them.
---@param name string
---@param known string[]
---@return string
function words.suggest(name, known)
  local nearest, least = nil, math.max(2, #name // 3) + 1
  for _, candidate in ipairs(known) do
    local edits = edit_distance(name:lower():sub(1, 100), candidate:lower())
    if edits < least then
      nearest, least = candidate, edits
    end
  end
  if nearest then
    return ("did you mean '%s'?"):format(nearest)
  end
  return #known > 0 and "expected one of " .. words.some(known, 80) or "there are none"
end

return words
