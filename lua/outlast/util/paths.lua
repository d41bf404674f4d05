--- Paths as text. Like pytest, this does not resolve symbolic links.
local file = require "outlast.core.file"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"

local paths = {}

---@param path string
---@param base? string default: the working directory
---@return string
function paths.absolute(path, base)
  if path:sub(1, 1) ~= "/" then
    path = (base or system.directory()) .. "/" .. path
  end
  local parts = {}
  for part in path:gmatch "[^/]+" do
    if part == ".." then
      parts[#parts] = nil
    elseif part ~= "." then
      parts[#parts + 1] = part
    end
  end
  return "/" .. table.concat(parts, "/")
end

---@param list string[]
---@param base? string
---@return string[]
function paths.each_absolute(list, base)
  return tables.map(list, function(path)
    return paths.absolute(path, base)
  end)
end

---@param path string absolute
---@return string
function paths.parent(path)
  return paths.absolute("..", path)
end

--- Whether `path` is `folder` or is inside it. Both are absolute.
---@param folder string
---@param path string
---@return boolean
function paths.contains(folder, path)
  return folder == "/" or path == folder or path:sub(1, #folder + 1) == folder .. "/"
end

--- The relative path from `folder` to `path`. Both are absolute.
---@param path string
---@param folder string
---@return string
function paths.relative(path, folder)
  if not paths.contains(folder, path) then
    return "../" .. paths.relative(path, paths.parent(folder))
  end
  return path:sub(folder == "/" and 2 or #folder + 2)
end

--- Whether the path is a regular file or a link to a regular file.
---@param path string
---@return boolean
function paths.is_regular(path)
  return (file.facts(file.real_path(path) or "") or {}).kind == "file"
end

--- outlast's folder in the user's XDG cache or config folder.
---@param kind "cache"|"config"
---@return string
function paths.users(kind)
  local named = os.getenv(("XDG_%s_HOME"):format(kind:upper())) or ""
  local default = ("%s/.%s"):format(os.getenv "HOME" or "/nonexistent", kind)
  return paths.absolute("outlast", paths.absolute(named ~= "" and named or default))
end

--- Makes a program's path absolute. A bare name is kept, to be found in PATH.
---@param name string
---@return string
function paths.typed_program(name)
  return name:find "/" and paths.absolute(name) or name
end

--- Finds a program as a shell would.
---@param name string
---@param search? string the value of PATH
---@param directory string
---@return string? path absolute
function paths.program(name, search, directory)
  local folders = name:find "/" and "." or search or "/usr/bin:/bin"
  for folder in folders:gmatch "[^:]+" do
    local path = paths.absolute(name, paths.absolute(folder, directory))
    if file.kind(path) == "file" and file.is_executable(path) then
      return path
    end
  end
  return nil
end

return paths
