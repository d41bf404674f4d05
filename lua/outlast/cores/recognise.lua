--- Telling core dumps from other files, by what is in them.
local failure = require "outlast.failure"
local file = require "outlast.core.file"
local tables = require "outlast.tables"

local recognise = {}

local HEAD_BYTES = 4096

--- ELF's numbers.
local ET_CORE, EM_AMDGPU = 4, 224

--- A file's first bytes. Nil, and why, if it cannot be read.
---@param path string of a plain file
---@return string?
---@return string?
function recognise.head(path)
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
function recognise.kind(name, head)
  if head:find "^\127ELF" and #head >= 20 then
    local kind, machine = string.unpack(head:byte(6) == 2 and ">I2I2" or "<I2I2", head, 17)
    return kind == ET_CORE and (machine == EM_AMDGPU and "GPU" or "CPU") or nil
  end
  local is_begun = is_named_like_one(name) and head:find "^%z%z%z%z"
  return is_begun and (name:find "gpu" and "GPU" or "CPU") or nil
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
function recognise.within(folder, since, any_name)
  local dumps, _, names = {}, failure.catch(file.list, folder)
  for _, name in ipairs(names or {}) do
    local path = folder .. "/" .. name
    local facts = (any_name or is_named_like_one(name)) and file.facts(path) or {}
    local is_new = facts.kind == "file" and facts.time >= math.floor(since) - 1
    local kind = is_new and recognise.kind(name, recognise.head(path) or "")
    dumps[#dumps + 1] = kind and tables.overlay(facts, { name = name, path = path, of = kind })
      or nil
  end
  return dumps
end

return recognise
