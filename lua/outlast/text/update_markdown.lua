--- Replaces the Markdown report in a file, and keeps the file's other text.
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local markdown = require "outlast.text.markdown"

local BEGIN, END = "<!-- outlast:begin -->", "<!-- outlast:end -->"

--- A marker counts only if it is alone on its line, so that a test's text cannot be a marker.
---@param text string
---@return { name: string, first: integer, after: integer, line: integer }[]
local function find_markers(text)
  local markers, number = {}, 0
  for first, line, after in text:gmatch "()([^\n]*)\n?()" do
    number = number + 1
    local name =
      line:gsub("^\u{FEFF}", ""):lower():match "^%s*<!%-%-%s*outlast:%s*(%a+)%s*%-%->%s*$"
    if name == "begin" or name == "end" then
      markers[#markers + 1] = { name = name, first = first, after = after, line = number }
    end
  end
  return markers
end

--- The text before the report and after it. If the file has no markers, they are added at its end.
---@param path string
---@param text string
---@param newline string
---@return string
---@return string
local function surroundings(path, text, newline)
  local markers = find_markers(text)
  if not markers[1] then
    local gap = text == "" and "" or text:find "\n$" and newline or newline .. newline
    return text .. gap .. BEGIN .. newline, END .. newline
  end
  local misplaced = markers[1].name ~= "begin" and markers[1]
    or not markers[2] and markers[1]
    or markers[2].name ~= "end" and markers[2]
    or markers[3]
  if misplaced then
    local advice = "%s:%d: this marker is out of place: there must be one %s, and then one %s"
    failure.raise(advice, path, misplaced.line, BEGIN, END)
  end
  return text:sub(1, markers[1].after - 1), text:sub(markers[2].first)
end

---@param path string
---@param render outlast.Renderer
return function(path, render)
  local text = file.kind(path) and file.read(path) or ""
  if text:find("\0", 1, true) then
    failure.raise("%s is not UTF-8 text, and so cannot be updated", path)
  end
  local newline = text:find "\r" and "\r\n" or "\n"
  local before, after = surroundings(path, text, newline)
  local report = failure.within(path, render, markdown.LIMIT - #before - #after, newline)
  file.write(file.real_path(path) or path, before .. report .. after)
end
