--- cores/cores.json: what has been tried for a core dump, and what came of it.
local failure = require "outlast.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"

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

---@param folder outlast.Folder
---@return outlast.CoreIndex
function index.read(folder)
  local _, found = failure.catch(function()
    return json.decode(file.read(folder:file "cores/cores.json"))
  end)
  return type(found) == "table" and type(found.tried) == "table" and found or { tried = {} }
end

---@param folder outlast.Folder
---@param contents outlast.CoreIndex
function index.write(folder, contents)
  file.make_folder(folder:file "cores")
  file.write(folder:file "cores/cores.json", json.encode(contents, true))
end

return index
