--- Finds the tests that other tools' skip lists hide, by those tools' own rules. They match
--- substrings or prefixes, so an entry can hide more tests than the one that it names.
local keywords = require "outlast.features.audit.keywords"
local regex = require "outlast.core.regex"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"

local names = {}

--- So many words fit in one regular expression.
local WORDS_AT_A_TIME = 200

--- PyTorch adds these to the names of tests and classes.
local DEVICES = tables.set { "cpu", "cuda", "meta", "mps", "xpu", "xla", "hpu", "lazy" }
local DTYPES = tables.set {
  "bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64",
  "complex64", "complex128",
}

--- The tests that an entry hides.
---@class outlast.Hidden
---@field [integer] string
---@field named table<string, true?> those that it names exactly

--- As PyTorch's list of disabled tests does it: a device goes only if a data type follows it.
---@param name string
---@return string
local function without_dtype(name)
  local rest, last = name:match "^(.*)_([^_]*)$"
  local shorter, device = (rest or ""):match "^(.*)_([^_]*)$"
  return not DTYPES[last] and name or DEVICES[device] and shorter or rest
end

--- Whether a name, in lower case, is a word with nothing or only a device after it.
---@param name string
---@param word string
---@return boolean
local function is_instance(name, word)
  return name:sub(1, #word) == word
    and (name == word or DEVICES[name:sub(#word + 1):gsub("^_", "")] ~= nil)
end

--- The names that -k looks at: the folders, the file, the classes and the test.
---@param node string
---@return string[] # in lower case
local function parts_of(node)
  local parent, name = test_ids.parent(node:lower())
  local parts = {}
  for part in (parent or node:lower()):gmatch "[^/:]+" do
    table.insert(parts, part)
  end
  return tables.join(parts, { name })
end

---@param parts string[]
---@param word string
---@return boolean
local function names_a_part(parts, word)
  return tables.any(parts, function(part)
    local plain = part:gsub("%[.*", ""):gsub("%.py$", "")
    return part == word or is_instance(plain, word) or without_dtype(plain) == word
  end)
end

---@param all string[]
---@return outlast.Regex[] # of which one matches a text that has any of the words
local function searches_for(all)
  local escaped, searches = {}, {}
  for index, word in ipairs(all) do
    escaped[index] = word:gsub("%p", "\\%0")
  end
  for first = 1, #escaped, WORDS_AT_A_TIME do
    local last = math.min(first + WORDS_AT_A_TIME - 1, #escaped)
    table.insert(searches, regex.compile("(?i)" .. table.concat(escaped, "|", first, last)))
  end
  return searches
end

--- A word matches a part of any name of a test, in any letter case, or of one of its marks.
---@param entries outlast.SkipEntry[]
---@param nodes string[]
---@param marks table<string, table<string, true?>?> by node: the words that its marks have
---@return outlast.Hidden[]
function names.keyword(entries, nodes, marks)
  local hidden, expressions, all = {}, {}, {}
  for index, each in ipairs(entries) do
    hidden[index], expressions[index] = { named = {} }, keywords.parse(each.hides)
    keywords.words_of(expressions[index], all)
  end
  local searches = searches_for(all)
  for _, node in ipairs(nodes) do
    local own = marks[node] or {}
    local is_candidate = next(own)
      or tables.any(searches, function(search)
        return search:find(node)
      end)
    local parts = is_candidate and parts_of(node) or {}
    local joined = table.concat(parts, "\n")
    local function has_word(word)
      return own[word] or joined:find(word, 1, true)
    end
    for index, expression in ipairs(is_candidate and expressions or {}) do
      if keywords.evaluate(expression, has_word) then
        local word = expression.word
        table.insert(hidden[index], node)
        hidden[index].named[node] = word and (own[word] or names_a_part(parts, word)) or nil
      end
    end
  end
  return hidden
end

--- pytest leaves out every test whose ID begins with the argument.
---@param entries outlast.SkipEntry[]
---@param nodes string[]
---@return outlast.Hidden[]
function names.deselect(entries, nodes)
  local hidden, by_prefix, lengths = {}, {}, {}
  for index, each in ipairs(entries) do
    hidden[index] = by_prefix[each.entry] or { named = {} }
    by_prefix[each.entry], lengths[#each.entry] = hidden[index], true
  end
  for _, node in ipairs(nodes) do
    for length in pairs(lengths) do
      local found = length <= #node and by_prefix[node:sub(1, length)]
      if found then
        local is_whole = length == #node
          or node:find("^[:/[]", length + 1)
          or node:find("^[:/]", length)
        found[#found + 1], found.named[node] = node, is_whole and true or nil
      end
    end
  end
  return hidden
end

--- PyTorch's "TEST (MODULE.CLASS)" matches in every file, and in every class that begins so.
---@param entries outlast.SkipEntry[]
---@param nodes string[]
---@return outlast.Hidden[]
function names.disabled(entries, nodes)
  local hidden, by_name = {}, {}
  for index, each in ipairs(entries) do
    local name, class = each.entry:match "^%s*(%S+)%s+(%S+)"
    hidden[index] = { named = {} }
    if name then
      by_name[name] = by_name[name] or {}
      table.insert(
        by_name[name],
        { class = class:sub(2, -2):match "[^.]*$", hidden = hidden[index] }
      )
    end
  end
  for _, node in ipairs(nodes) do
    local parent, whole = test_ids.parent(node)
    local class, name = (parent or ""):match ".*::(.*)", (whole or ""):gsub("%[[%w_.-]+%]$", "")
    for _, spelling in ipairs(class and tables.unique { name, without_dtype(name) } or {}) do
      for _, each in ipairs(by_name[spelling] or {}) do
        if class:sub(1, #each.class) == each.class then
          table.insert(each.hidden, node)
          each.hidden.named[node] = is_instance(class:lower(), each.class:lower()) or nil
        end
      end
    end
  end
  return hidden
end

return names
