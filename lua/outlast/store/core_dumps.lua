--- Core dumps on disk: recognising them by their contents, and cores/cores.json, which lists the
--- attempts to get one.
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local shapes = require "outlast.util.shapes"
local tables = require "outlast.util.tables"

local core_dumps = {}

local HEAD_BYTES, ELF_HEADER_BYTES = 4096, 64

--- ELF's numbers.
local ET_CORE, EM_AMDGPU = 4, 224

--- A file's first bytes. Nil, and why, if it cannot be read.
---@param path string of a plain file
---@return string?
---@return string?
function core_dumps.head(path)
  local stream <close>, problem = io.open(path, "rb")
  return stream and (stream:read(HEAD_BYTES) or ""), problem and problem:match "[^:]*$":sub(2)
end

---@param name string
---@return boolean
local function is_named_like_one(name)
  return (name:find "^core" or name:find "^gpucore" or name:find "%.core$") ~= nil
end

--- A dump's header may never have been written, so its name counts too where it begins with none.
---@param name string
---@param head string
---@return "CPU"|"GPU"|nil
function core_dumps.kind(name, head)
  if head:find "^\127ELF" and #head >= 20 then
    local kind, machine = string.unpack(head:byte(6) == 2 and ">I2I2" or "<I2I2", head, 17)
    return kind == ET_CORE and (machine == EM_AMDGPU and "GPU" or "CPU") or nil
  end
  local is_begun = is_named_like_one(name) and head:find "^%z%z%z%z"
  return is_begun and (name:find "gpu" and "GPU" or "CPU") or nil
end

--- Whether a dump lacks its last segment. ROCr stops before one that would pass the limit, however
--- far below the limit that leaves it. Older releases then leave that segment's header as zeros.
---@param dump outlast.Dump
---@return boolean
function core_dumps.lacks_segments(dump)
  local stream <close> = assert(io.open(dump.path, "rb"))
  local head = stream:read(ELF_HEADER_BYTES) or ""
  if #head < ELF_HEADER_BYTES or not head:find "^\127ELF" then
    return true
  end
  local headers_at, header_bytes, count = string.unpack("<i8", head, 33), ("<I2I2"):unpack(head, 55)
  local last = stream:seek("set", headers_at + (count - 1) * header_bytes) and stream:read(40) or ""
  if #last < 40 then
    return true
  end
  local kind, _, offset, _, _, bytes = string.unpack("<I4I4i8i8i8i8", last)
  return kind == 0 or offset + bytes > dump.size
end

---@class outlast.Dump: outlast.FileFacts
---@field name string
---@field path string
---@field of "CPU"|"GPU"

--- Those that lie in a folder itself.
---@param folder string
---@param since number
---@param any_name? boolean opens every file, and not just those that are named like one
---@return outlast.Dump[]
function core_dumps.within(folder, since, any_name)
  local dumps, _, names = {}, failure.catch(file.list, folder)
  for _, name in ipairs(names or {}) do
    local path = folder .. "/" .. name
    local facts = (any_name or is_named_like_one(name)) and file.facts(path) or {}
    local is_new = facts.kind == "file" and facts.time >= math.floor(since) - 1
    local kind = is_new and core_dumps.kind(name, core_dumps.head(path) or "")
    dumps[#dumps + 1] = kind and tables.overlay(facts, { name = name, path = path, of = kind })
      or nil
  end
  return dumps
end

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
function core_dumps.read_index(folder)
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
function core_dumps.write_index(folder, contents)
  file.make_folder(folder:file "cores")
  file.write(folder:file "cores/cores.json", json.encode(contents, true))
end

return core_dumps
