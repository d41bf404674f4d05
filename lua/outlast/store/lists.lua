--- Reading a list of test IDs: plain text, or CSV with a `test_name` column.
local csv = require "outlast.core.csv"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local journal = require "outlast.core.journal"
local text = require "outlast.core.text"
local words = require "outlast.util.words"

local lists = {}

local SEPARATORS = { ",", ";", "\t", "|" }

--- How much of a file is searched for the header, which may follow titles and notes.
local HEADER_BYTES = 16 * 1024
--- Twice what a spreadsheet can save.
local MAX_LINES = 2 << 20

---@param cell string
---@return string
local function clean_cell(cell)
  -- A no-break space comes from pasting; a byte order mark in mid-file, from joining files.
  return words.trim((cell:gsub("\u{A0}", " "):gsub("\u{FEFF}", "")))
end

---@param cell string
---@return boolean
local function is_heading(cell)
  return clean_cell(cell):lower():match "^test[ _-]?name$" ~= nil
end

---@class outlast.Header
---@field separator string
---@field row integer
---@field column integer
---@field width integer

---@param head string
---@param separator string
---@return outlast.Header?
local function find_header_with(head, separator)
  local row, found = 0, nil
  csv.each_row(head, separator, function(cells)
    row = row + 1
    for column, cell in ipairs(cells) do
      if not found and is_heading(cell) and not cells[1]:match "^%s*#." then
        found = { separator = separator, row = row, column = column, width = #cells }
      end
    end
  end)
  return found
end

---@param contents string
---@return outlast.Header?
local function find_header(contents)
  local widest
  for _, separator in ipairs(SEPARATORS) do
    local header = find_header_with(contents:sub(1, HEADER_BYTES), separator)
    if header and header.width > (widest and widest.width or 0) then
      widest = header
    end
  end
  if widest and widest.width == 1 then
    widest.separator = "\0" -- with one column, a comma can only be part of an ID
  end
  return widest
end

---@param contents string
---@param header outlast.Header
---@return string[]
local function read_column(contents, header)
  local entries, row = {}, 0
  csv.each_row(contents, header.separator, function(cells)
    row = row + 1
    -- `list --format csv` puts an apostrophe before what a spreadsheet would take for a formula.
    local entry = clean_cell(cells[header.column] or ""):gsub("^'([=+@-])", "%1")
    local is_comment = (cells[1] or ""):match "^%s*#" or entry:match "^#"
    if row > header.row and not is_comment and not is_heading(entry) then
      if entry:find "\n" then
        failure.raise("row %d: a test_name spans several lines; is a quote not closed?", row)
      elseif words.trim(table.concat(cells, "", header.width + 1)) ~= "" then
        local advice = "row %d has more cells than the header: put quotes around cells with '%s'"
        failure.raise(advice, row, header.separator)
      end
      entries[#entries + 1] = entry ~= "" and entry or nil
    end
  end)
  return entries
end

---@param contents string
---@return string[]
local function read_lines(contents)
  local entries = {}
  for line in contents:gmatch "[^\n]+" do
    local entry = clean_cell(line)
    entries[#entries + 1] = entry:match "^[^#].*"
  end
  return entries
end

---@param contents string
local function check_size(contents)
  local first, number = 1, 0
  while first <= #contents do
    local last = contents:find("\n", first, true) or #contents + 1
    number = number + 1
    if number > MAX_LINES then
      failure.raise("it has over %s lines", words.number(MAX_LINES))
    elseif last - first > journal.longest_id then
      failure.raise("line %d is longer than %s", number, words.bytes(journal.longest_id))
    end
    first = last + 1
  end
end

--- A file's text, with "\n" line endings. Fails if it has too many lines, or a line is too long.
---@param bytes string
---@return string
function lists.text_of(bytes)
  local contents = bytes:find("\r", 1, true) and bytes:gsub("\r\n?", "\n") or bytes
  check_size(contents)
  return text.repair(contents)
end

--- The same, and fails if the file is not text.
---@param bytes string
---@return string
function lists.text_only(bytes)
  local contents = lists.text_of(bytes)
  if contents:find("\0", 1, true) then
    failure.raise "it is not text: save it as UTF-8 text or CSV"
  end
  return contents
end

---@param bytes string
---@param is_csv? boolean its name says that it is CSV
---@return string[]
function lists.parse(bytes, is_csv)
  local contents = lists.text_only(bytes)
  local header = find_header(contents)
  if header then
    return read_column(contents, header)
  elseif is_csv and contents:find "%S" then
    failure.raise(
      "no column is named test_name; it begins: %s",
      words.line(contents:sub(1, 300), 60)
    )
  end
  return read_lines(contents)
end

---@param path string
---@return boolean
function lists.is_csv(path)
  return path:lower():match "%.[ct]sv$" ~= nil
end

--- The entries of a list. A comment after an ID is still part of its entry, since " # " can also
--- be part of an ID: engine/plan/matching.lua decides.
---@param path string
---@return string[]
function lists.read(path)
  return failure.within(path, lists.parse, (file.read_saved(path)), lists.is_csv(path))
end

--- Like `lists.read`, for a list that is never CSV.
---@param path string
---@return string[]
function lists.read_lines(path)
  return read_lines(failure.within(path, lists.text_only, (file.read_saved(path))))
end

--- Like `lists.read`, for a list that outlast appends to. Such a list must be plain UTF-8.
---@param path string
---@return string[]
function lists.read_plain(path)
  local bytes, is_as_stored = file.read_saved(path)
  if not is_as_stored or find_header(failure.within(path, lists.text_of, bytes)) then
    failure.raise("%s must be UTF-8 text with an ID on each line, since outlast adds to it", path)
  end
  return failure.within(path, lists.parse, bytes)
end

return lists
