--- cores/cores.json: what has been tried for a core dump, and what came of it.
local failure = require "outlast.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local shapes = require "outlast.shapes"
local tables = require "outlast.tables"

local index = {}

---@class outlast.CoreIndex
---@field tried outlast.CoreTry[]
---@field obstacle? string what kept the last launch from trying more

---@class outlast.CoreTry
---@field signature string
---@field node string
---@field folder string within the run folder
---@field dumps { file: string, of: string, bytes: integer, cut: boolean?, backtrace: string? }[]
---@field problem? string why it has none

---@type outlast.Shapes
local SHAPES = {
  Index = { tried = "Try[]", obstacle = "string?" },
  Try = {
    signature = "string", node = "string", folder = "string", dumps = "Dump[]", problem = "string?",
  },
  Dump = { file = "string", of = "string", bytes = "integer", backtrace = "string?" },
}

--- One that is missing or damaged is empty.
---@param folder outlast.Folder
---@return outlast.CoreIndex
function index.read(folder)
  local _, found = failure.catch(function()
    return json.decode(file.read(folder:file "cores/cores.json"))
  end)
  local is_sound = not shapes.flaw(SHAPES, "Index", found)
    and not tables.any(found.tried, function(try)
      return not try.folder:find "^cores/[%w_-]+$"
    end)
  return is_sound and found or { tried = {} }
end

---@param folder outlast.Folder
---@param contents outlast.CoreIndex
function index.write(folder, contents)
  file.make_folder(folder:file "cores")
  file.write(folder:file "cores/cores.json", json.encode(contents, true))
end

return index
