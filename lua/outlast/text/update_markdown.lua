--- Replaces one block of a Markdown file with a report, and keeps the file's other text.
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local markdown = require "outlast.text.markdown"
local words = require "outlast.util.words"

--- A report leaves this much of the limit free if it can, so that another block can be added.
local SPARE_BYTES = 8192

---@class outlast.Marker
---@field side "begin"|"end"
---@field name string from `normalise`; empty if it has no name
---@field first integer
---@field after integer
---@field line integer

---@param name string
---@return string
local function normalise(name)
  return (words.trim(name):lower():gsub("%s+", " "))
end

---@param side "begin"|"end"
---@param name string
---@return string
local function marker_text(side, name)
  return ("<!-- outlast:%s -->"):format(words.trim(side .. " " .. words.trim(name)))
end

--- A marker counts only if it is alone on its line, so that a test's text cannot be a marker.
---@param text string
---@return outlast.Marker[]
local function find_markers(text)
  local markers, number = {}, 0
  for first, line, after in text:gmatch "()([^\r\n]*)\r?\n?()" do
    number = number + 1
    local side, name =
      line:gsub("^\u{FEFF}", ""):lower():match "^%s*<!%-%-%s*outlast:%s*(%a+)([^>]*)%-%->%s*$"
    if (side == "begin" or side == "end") and not name:find "^[^%s:]" then
      name = normalise(name:match "^:?(.*)$")
      local marker = { side = side, name = name, first = first, after = after, line = number }
      table.insert(markers, marker)
    end
  end
  return markers
end

--- Fails unless each block has a beginning, an end and its own name. An end needs no name.
---@param path string
---@param text string
---@return table<string, { first: integer, after: integer }?> # where each block's contents are
local function find_blocks(path, text)
  local markers, blocks = find_markers(text), {}
  for index = 1, #markers, 2 do
    local opening, closing, misplaced = markers[index], markers[index + 1], nil
    if opening.side ~= "begin" or blocks[opening.name] or not closing then
      misplaced = opening
    elseif closing.side ~= "end" or closing.name ~= "" and closing.name ~= opening.name then
      misplaced = closing
    end
    if misplaced then
      local advice = "%s:%d: this marker is out of place: there must be one %s, and then one %s"
      local name = words.line(opening.name, 100)
      local begins, ends = marker_text("begin", name), marker_text("end", name)
      failure.raise(advice, path, misplaced.line, begins, ends)
    end
    blocks[opening.name] = { first = opening.after, after = closing.first }
  end
  return blocks
end

--- The text before the report and after it. If the file has no such block, it is added at the end.
---@param path string
---@param text string
---@param name string
---@param newline string
---@return string
---@return string
local function surroundings(path, text, name, newline)
  local block = find_blocks(path, text)[normalise(name)]
  if block then
    return text:sub(1, block.first - 1), text:sub(block.after)
  end
  local gap = text == "" and "" or text:find "\n$" and newline or newline .. newline
  return text .. gap .. marker_text("begin", name) .. newline, marker_text("end", name) .. newline
end

---@param path string
---@param render outlast.Renderer
---@param name? string of the block
return function(path, render, name)
  if name and (name:find "[%c<>]" or name:find "%-%-" or not name:find "^%s*[^%s:]") then
    failure.raise("--block takes a name such as 'nightly', without <, > or --, not '%s'", name)
  end
  local text = file.kind(path) and file.read(path) or ""
  if text:find("\0", 1, true) then
    failure.raise("%s is not UTF-8 text, and so cannot be updated", path)
  end
  local newline = text:find "\r" and "\r\n" or "\n"
  local before, after = surroundings(path, text, name or "", newline)
  local room = markdown.LIMIT - #before - #after
  local _, report = failure.catch(render, room - math.min(SPARE_BYTES, room // 2), newline)
  report = report or failure.within(path, render, room, newline)
  file.write(file.real_path(path) or path, before .. report .. after)
end
