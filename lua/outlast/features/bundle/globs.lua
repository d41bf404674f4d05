--- Adds the files that a policy's globs match to a bundle's contents.
local Contents = require "outlast.features.bundle.contents"
local environment = require "outlast.util.environment"
local file = require "outlast.core.file"
local paths = require "outlast.util.paths"
local redacted = require "outlast.features.bundle.redacted"
local say = require "outlast.util.say"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"

local globs = {}

--- Splits a glob into its base folder and the remaining parts. No link may lead out of the base.
---@param glob string
---@param directory string
---@return string base
---@return string name of the base in the bundle
---@return string[] parts
local function split(glob, directory)
  local base, parts = glob:find "^/" and glob:match "^[^*?[]*/":sub(1, -2) or nil, {}
  for part in glob:sub(#(base or "") + 1):gmatch "[^/]+" do
    parts[#parts + 1] = part ~= "." and part or nil
  end
  return base == "" and "/" or base or directory, base and "files/_root" .. base or "files", parts
end

--- Skips .git and run folders. A run folder is already in the bundle, or does not belong in it.
---@param path string
---@return any
local function is_skipped(path)
  return path:find "/%.git$" or file.kind(path .. "/journal.jsonl") and file.kind(path .. "/frozen")
end

--- Adds what one glob matches. `**` is any number of folders, and a folder adds all its files.
---@param contents outlast.Contents
---@param glob string
---@param directory string the run's working directory
local function add_matches(contents, glob, directory)
  local base, top, parts = split(glob, directory)
  local matched = {}
  local function descend(name, path, depth)
    local part, facts = parts[depth], file.facts(path)
    if not facts or matched[path] or path ~= base and is_skipped(path) then
      return
    elseif not part or file.kind(path) == "folder" and not redacted.confined(base, path) then
      matched[path] = true
      return contents:add_tree(name, path, base, Contents.RANK.files, is_skipped)
    elseif part == "**" then
      descend(name, path, depth + 1)
    end
    for _, inner in ipairs(contents:names_in(name, path)) do
      local below = path .. "/" .. inner
      local may_loop = part == "**" and (file.facts(below) or {}).kind ~= "folder"
      if file.matches(part, inner) and not (may_loop and redacted.confined(base, below)) then
        descend(name .. "/" .. inner, below, depth + (part == "**" and 0 or 1))
      end
    end
  end
  local outer = base
  while glob:find "^/" and outer ~= "/" do
    if is_skipped(outer) then
      return contents:leave_out(glob, "it is within .git or a run folder")
    end
    outer = paths.parent(outer)
  end
  descend(top, base, 1)
  if not next(matched) then
    contents:leave_out(glob, "nothing matches this glob")
  end
end

--- A launch masks secrets in the files that it saves, but not in files that tests write.
---@param launch? outlast.LaunchSetup
---@param named table<string, true> the secrets that the policy names
local function warn_about_unknown_secrets(launch, named)
  local unknown = {}
  for name, value in tables.sorted(tables.overlay(named, launch and launch.environment or {})) do
    local is_unrecorded = value == true or value == environment.HIDDEN
    unknown[#unknown + 1] = is_unrecorded and not os.getenv(name) and name or nil
  end
  if unknown[1] then
    local warning = "warning: the run had secrets that are not exported here, and so cannot be "
      .. "masked in the files that globs match: %s"
    say(warning, table.concat(unknown, " "))
  end
end

---@param bundling outlast.Bundling
---@param options outlast.BundleOptions
function globs.add_files(bundling, options)
  local contents, launch, before = bundling.contents, bundling.launch, #bundling.contents.items
  for glob in tables.sorted(bundling.rules.files) do
    add_matches(contents, glob, launch and launch.run.directory or system.directory())
  end
  if #contents.items > before and not options.is_over then
    warn_about_unknown_secrets(launch, bundling.rules.secrets)
  end
  for glob in tables.sorted(launch and launch.bundle.files or {}) do
    if bundling.where == "elsewhere" and not bundling.rules.files[glob] then
      contents:leave_out(glob, "this is not the machine that the run was on")
    end
  end
end

return globs
