--- Reads the skip lists that people have: outlast's own, PyTorch's JSON of disabled tests, -k
--- expressions, and scripts or files with -k and --deselect arguments.
local comments = require "outlast.features.audit.comments"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local keywords = require "outlast.features.audit.keywords"
local lists = require "outlast.store.lists"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local skip_lists = {}

--- One entry of a list, before its tests are known.
---@class outlast.SkipEntry
---@field entry string as the list writes it
---@field kind "list"|"disabled"|"keyword"|"deselect"
---@field source? string
---@field hides? string of a keyword: an expression that is true for the tests that it leaves out
---@field platforms? string[] of a disabled test; none means all
---@field link? string
---@field reason? string its comment
---@field is_risky? boolean the text around it says that it takes down a GPU

---@param expression string
---@return outlast.SkipEntry[]
---@return string? selection the part that selects tests
local function of_keywords(expression)
  local entries, selection = keywords.split(expression)
  return tables.map(entries, function(each)
    return tables.overlay(each, { kind = "keyword" })
  end),
    selection
end

--- Each value is an issue's number if the file has it, its address, and the platforms.
---@param text string
---@return outlast.SkipEntry[]
local function of_json(text)
  local disabled = json.decode(text)
  return tables.map(tables.keys(disabled), function(key)
    local value = type(disabled[key]) == "table" and disabled[key] or {}
    local platforms, link = value[#value], value[#value - 1]
    if type(platforms) ~= "table" or next(platforms) and not tables.is_string_list(platforms) then
      local advice = 'it is not PyTorch\'s list of disabled tests: the value of "%s" does not end '
        .. "in a list of platforms"
      failure.raise(advice, words.line(key, 100))
    end
    link = type(link) == "string" and link or nil
    return { entry = key, kind = "disabled", platforms = platforms, link = link }
  end)
end

--- A value in quotes. Shells and Python both join strings that follow each other.
---@param text string
---@param first integer after the opening quote
---@param quote string
---@return string value
---@return integer after
local function read_quoted(text, first, quote)
  local pieces = {}
  while true do
    local last = text:find(quote, first, true)
      or failure.raise("a quote is not closed: %s", words.line(text:sub(first, first + 60)))
    table.insert(pieces, text:sub(first, last - 1))
    local gap, next_quote, next_first = text:match("^([%s+]*)([\"'])()", last + 1)
    local is_open = pieces[#pieces]:find "%s$" or pieces[#pieces]:find " and$"
    local continues = gap == "" or gap and (is_open or text:find("^%s*and ", next_first))
    if not continues then
      return table.concat(pieces), last + 1
    end
    first, quote = next_first, next_quote
  end
end

--- An ID with no quotes of its own, which can have any text within its brackets.
---@param text string
---@param at integer
---@return string value
---@return integer after
local function read_bare(text, at)
  local value = text:match("^[^%s%[\"';]*%[[^\n]-%]%f[%s%z\"';]", at)
    or text:match("^[^%s\"';]*", at)
  return value:gsub("\\([%[%]() ])", "%1"):gsub("^([^[]-)[,)]+$", "%1"), at + #value
end

--- The next -k or --deselect, as a shell script, Python or pytest's `@FILE` writes it.
---@param text string
---@param at integer
---@return string? flag
---@return string value
---@return integer after
local function next_argument(text, at)
  for before, flag, after in text:gmatch("([%s(=\"'])(%-%-?%l+)()", at) do
    local is_ours = flag == "--deselect" or flag == "-k" and not text:find("^%s+%d+%l?%s", after)
    if is_ours and text:find("^[%s=\"']", after) then
      local opening = before:match "[\"']"
      local is_closed = text:sub(after, after) == opening
      local start = text:match(is_closed and "^.[%s,(]*()" or "^[%s=]*()", after)
      local quote = text:match("^[\"']", start)
      if quote then
        return flag, read_quoted(text, start + 1, quote)
      elseif flag == "-k" and opening then
        return flag, read_quoted(text, start, opening)
      elseif flag == "-k" and before == "\n" then
        return flag, text:match("^([^\n]*)()", start)
      end
      return flag, read_bare(text, start)
    end
  end
  return nil, "", at
end

---@param expression string
---@return outlast.SkipEntry[]
local function of_skipping_keywords(expression)
  local entries, selection = of_keywords(expression)
  if not entries[1] then
    local advice = "its -k expression selects tests, and skips none: %s"
    failure.raise(advice, words.line(selection or "", 100))
  end
  return entries
end

---@param text string with a line break before it
---@return outlast.SkipEntry[]
local function of_arguments(text)
  local entries, flag, value, at = {}, next_argument(text, 1)
  while flag do
    if value:find "^%s*$" or value:find "%$[%a{(]" or value:find "^[^[]*[{*]" then
      failure.raise("%s needs its value written out, and has '%s'", flag, words.line(value, 60))
    end
    local found = flag == "-k" and of_skipping_keywords(value)
      or { { entry = value, kind = "deselect" } }
    table.move(found, 1, #found, #entries + 1, entries)
    flag, value, at = next_argument(text, at)
  end
  local id = text:gsub("%-%-deselect%s*\n", " "):match "\n[ \t]*([%w_./-]+%.py::[^\n]*)"
  if id then
    local advice =
      "it has both arguments and a line with an ID, %s: put the IDs in a file of their own"
    failure.raise(advice, words.line(id, 100))
  end
  return entries
end

--- Whether a flag comes before any bracket of its line. An ID's parameters can have any text.
---@param code string
---@return boolean
local function has_arguments(code)
  local outside = code:gsub("(::[^\n%[]*)%[[^\n]*", "%1")
  return (outside:find "[%s(=\"']%-%-deselect[%s=\"']" or outside:find "[%s(=\"']%-k[%s=\"']")
    ~= nil
end

---@param bytes string
---@param is_csv? boolean
---@return outlast.SkipEntry[]
function skip_lists.parse(bytes, is_csv)
  local text = words.plain(lists.text_only(bytes)):gsub("\u{FEFF}", ""):gsub("\u{A0}", " ")
  if text:find "^%s*{" then
    return of_json(text)
  end
  local code = ("\n" .. text .. "\n")
    :gsub("%f[^%s]#%f[%s#][^\n]*", "")
    :gsub("\n#[^\n]*", "")
    :gsub("\\\n", " ")
  -- A title can come before the expression, and a spreadsheet or a shell can add quotes.
  local expression = code:match "\n[ \t]*[\"']?(%(*not[%s(].*)"
  if has_arguments(code) then
    return comments.add(of_arguments(code), text)
  elseif expression and not code:find "::" then
    return comments.add(of_skipping_keywords((words.trim(expression):gsub("[\"']$", ""))), text)
  end
  local listed = tables.map(lists.parse(bytes, is_csv), function(entry)
    if entry:match("^[^:#]*"):find "[\"'`{}=\27]" then
      local advice = "it is not a list of IDs, JSON, a -k expression or --deselect arguments: %s"
      failure.raise(advice, words.line(entry, 100))
    end
    return { entry = entry, kind = "list" }
  end)
  return comments.add(listed, text)
end

---@param entries outlast.SkipEntry[]
---@param source string
---@return outlast.SkipEntry[]
local function from(entries, source)
  local seen = {}
  return tables.map(entries, function(each)
    local first = seen[each.kind .. each.entry] or each
    seen[each.kind .. each.entry] = first
    first.source, first.is_risky = source, first.is_risky or each.is_risky
    return first == each and each
  end)
end

---@param path string
---@return outlast.SkipEntry[]
function skip_lists.read(path)
  return from(
    failure.within(path, skip_lists.parse, (file.read_saved(path)), lists.is_csv(path)),
    path
  )
end

--- Takes the skip lists out of pytest's arguments.
---@param arguments string[]
---@return outlast.SkipEntry[]
---@return string[] others
function skip_lists.take_from(arguments)
  local entries, others, index = {}, {}, 1
  while arguments[index] do
    local word = arguments[index]
    local is_apart = (word == "-k" or word == "--deselect") and arguments[index + 1]
    local expression = word == "-k" and is_apart or word:match "^%-k=?(.+)"
    local prefix = word == "--deselect" and is_apart or word:match "^%-%-deselect=(.+)"
    if expression and expression:find "%S" then
      local found, selection = of_keywords(expression)
      entries, others =
        tables.join(entries, found), tables.join(others, selection and { "-k", selection } or {})
    elseif prefix then
      table.insert(entries, { entry = prefix, kind = "deselect" })
    elseif not is_apart then
      table.insert(others, word)
    end
    index = index + (is_apart and 2 or 1)
  end
  return from(entries, "pytest's arguments"), others
end

return skip_lists
