--- Core dumps on disk: recognising them by their contents, and cores/cores.json, which lists the
--- attempts to capture a dump.
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local shapes = require "outlast.util.shapes"
local tables = require "outlast.util.tables"

local core_dumps = {}

local HEAD_BYTES, ELF_HEADER_BYTES = 4096, 64

local ET_CORE, EM_AMDGPU = 4, 224

--- A file's first bytes, or nil and the reason if it cannot be read.
---@param path string of a regular file
---@return string?
---@return string?
function core_dumps.head(path)
  local stream <close>, problem = io.open(path, "rb")
  return stream and (stream:read(HEAD_BYTES) or ""), problem and problem:match "[^:]*$":sub(2)
end

---@param name string
---@return boolean
local function has_dump_name(name)
  return (name:find "^core" or name:find "^gpucore" or name:find "%.core$") ~= nil
end

--- The kind of dump that a file is, if any. A dump's header may never have been written, so a file
--- that starts with zeros is judged by its name.
---@param name string
---@param head string
---@return "CPU"|"GPU"|nil
function core_dumps.kind(name, head)
  if head:find "^\127ELF" and #head >= 20 then
    local kind, machine = string.unpack(head:byte(6) == 2 and ">I2I2" or "<I2I2", head, 17)
    return kind == ET_CORE and (machine == EM_AMDGPU and "GPU" or "CPU") or nil
  end
  local is_headerless = has_dump_name(name) and head:find "^%z%z%z%z"
  return is_headerless and (name:find "gpu" and "GPU" or "CPU") or nil
end

--- Whether a dump lacks its last segment. ROCr stops before a segment that would exceed the size
--- limit, even if the dump is then far smaller. Older releases leave that segment's header zeroed.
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

--- The dumps directly in a folder that were written since a given time.
---@param folder string
---@param since number
---@param any_name? boolean open every file, not only the files that are named like a dump
---@return outlast.Dump[]
function core_dumps.within(folder, since, any_name)
  local _, names = failure.catch(file.list, folder)
  return tables.map(names or {}, function(name)
    local path = folder .. "/" .. name
    local facts = (any_name or has_dump_name(name)) and file.facts(path) or {}
    local is_new = facts.kind == "file" and facts.time >= math.floor(since) - 1
    local kind = is_new and core_dumps.kind(name, core_dumps.head(path) or "")
    return kind and tables.overlay(facts, { name = name, path = path, of = kind })
  end)
end

---@class outlast.CoreIndex
---@field tried outlast.CoreTry[]
---@field obstacle? string why the last launch stopped trying to capture dumps

---@class outlast.CoreTry
---@field signature string
---@field cause_id? string earlier releases tried each signature once
---@field node string
---@field folder string within the run folder
---@field dumps { file: string, of: string, bytes: integer, cut: boolean?, backtrace: string? }[]
---@field problem? string why there is no dump

---@type outlast.Shapes
local SHAPES = {
  Index = { tried = "Try[]", obstacle = "string?" },
  Try = {
    signature = "string", node = "string", folder = "string", dumps = "Dump[]", problem = "string?",
    cause_id = "string?",
  },
  Dump = { file = "string", of = "string", bytes = "integer", backtrace = "string?" },
}

--- Returns an empty index if the file is missing or damaged.
---@param folder outlast.Folder
---@return outlast.CoreIndex
function core_dumps.read_index(folder)
  local _, found = failure.catch(function()
    return json.decode(file.read(folder:file "cores/cores.json"))
  end)
  local is_valid = not shapes.mismatch(SHAPES, "Index", found)
    and not tables.any(found.tried, function(try)
      return not try.folder:find "^cores/[%w_-]+$"
    end)
  return is_valid and found or { tried = {} }
end

---@param folder outlast.Folder
---@param contents outlast.CoreIndex
function core_dumps.write_index(folder, contents)
  file.make_folder(folder:file "cores")
  file.write(folder:file "cores/cores.json", json.encode(contents, true))
end

return core_dumps
