--- Finds what the text of a skip list says about each of its entries, in any of the lists' formats.
local tables = require "outlast.util.tables"
local wedges = require "outlast.policy.wedges"

local comments = {}

local MAX_HEADING = 1000

--- A line that has a comment, or that is about a test which takes down a GPU.
---@class outlast.NotedLine
---@field words table<string, true?>
---@field comment? string
---@field is_risky boolean

--- The pieces of IDs and names, whatever quotes or separators are around them.
---@param text string
---@return string[]
local function words_in(text)
  local found = {}
  for word in text:gmatch "[%w_./:+-]+" do
    table.insert(found, word)
  end
  return found
end

--- A comment on lines of its own is about all lines up to the next such comment.
---@param text string
---@return table<string, outlast.NotedLine[]?> # by each of their words
local function noted_lines(text)
  local by_word, heading, is_in_heading, is_under_risky = {}, "", false, false
  for line in text:gmatch "[^\n]+" do
    local own = line:match "^%s*#+(.*)"
    if own then
      heading = (is_in_heading and heading:sub(-MAX_HEADING) or "") .. own
      is_under_risky = is_in_heading and is_under_risky or wedges.is_described(heading)
    else
      local code, comment = line:match "^(.-)%s#%s*(.*%S)"
      local prose = line:gsub("%f[%w_./-][%w_./-]+::[%w_:]*", "")
      local noted = { words = tables.set(words_in(code or line)), comment = comment }
      noted.is_risky = is_under_risky or wedges.is_described(prose)
      for word in pairs((comment or noted.is_risky) and noted.words or {}) do
        by_word[word] = by_word[word] or {}
        table.insert(by_word[word], noted)
      end
    end
    is_in_heading = own ~= nil
  end
  return by_word
end

--- Sets each entry's `reason` and `is_risky`, from the lines that have all its words. An expression
--- can take several lines, so any of its names is enough.
---@param entries outlast.SkipEntry[]
---@param text string
---@return outlast.SkipEntry[]
function comments.add(entries, text)
  local by_word = noted_lines(text)
  for _, each in ipairs(entries) do
    local own = tables.without(words_in((each.entry:gsub("%s#.*", ""))), function(word)
      return word == "and" or word == "or" or word == "not"
    end)
    local lines ---@type outlast.NotedLine[]?
    for _, word in ipairs(own) do
      local with_word = by_word[word] or {}
      if each.kind == "keyword" then
        lines = tables.join(lines or {}, with_word)
      elseif not lines or #with_word < #lines then
        lines = with_word
      end
    end
    for _, line in ipairs(lines or {}) do
      local is_other = each.kind ~= "keyword"
        and tables.any(own, function(word)
          return not line.words[word]
        end)
      if not is_other then
        each.reason, each.is_risky =
          each.reason or line.comment, each.is_risky or line.is_risky or nil
      end
    end
  end
  return entries
end

return comments
