--- From the paths that a user gives to the files that are read.
local BundleReader = require "outlast.store.bundle_reader"
local Campaign = require "outlast.store.campaign"
local Folder = require "outlast.store.folder"
local failure = require "outlast.util.failure"
local features = require "outlast.model.features"
local file = require "outlast.core.file"
local paths = require "outlast.util.paths"
local regex = require "outlast.core.regex"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local locate = {}

local REPORT = regex.compile [[(?i)\.(xml|json)(\.(gz|zst|xz|bz2))?$]]

--- One file of results.
---@class outlast.Source
---@field name string
---@field path string of the file that is read
---@field folder? outlast.Folder|outlast.BundleReader
---@field live? boolean
---@field is_found? boolean it was not named, but is in a folder of reports
---@field within? string that folder
---@field kind? string this field and the rest are set once it has been read
---@field is_pipe? boolean
---@field run_events? outlast.RunEvents if it is a run
---@field is_foreign? boolean its failures come with no signatures

--- Adds the JUnit and pytest-json-report files at any depth. The reader skips other XML and JSON.
---@param top string
---@param folder string
---@param found outlast.Source[]
---@param visited table<string, true?> since links can make a loop
local function find_reports(top, folder, found, visited)
  local real = file.real_path(folder) or folder
  if visited[real] then
    return
  elseif Folder.at(folder):has_run() then
    local advice = "%s is not a run folder: it has no journal.jsonl. It has runs in it: name each, "
      .. "such as %s"
    failure.raise(advice, top, words.quote(folder))
  end
  visited[real] = true
  for _, name in ipairs((file.list(folder))) do
    local path = folder:gsub("/*$", "/", 1) .. name
    if file.kind(path) == "folder" then
      find_reports(top, path, found, visited)
    elseif REPORT:find(name) and paths.is_regular(path) then
      found[#found + 1] = { name = path, path = path, is_found = true, within = top }
    end
  end
end

---@param name string
---@return outlast.Source[]
local function sources_at(name)
  local kind = file.kind(name)
  if not kind then
    failure.raise("there is no run folder %s, nor a file of that name", name)
  end
  local within = kind == "folder" and name or ("./" .. name):match "^(.*)/journal%.jsonl$"
  if not within then
    local packed = BundleReader.at(name)
    return { { name = name, path = packed and packed.journal or name, folder = packed } }
  end
  local folder, reports = Folder.at(kind == "folder" and name or name:match "^(.*)/" or "."), {}
  if not folder:has_run() then
    find_reports(name, name, reports, {})
    return reports[1] and reports or locate.refuse_folder(name)
  end
  local path = kind == "folder" and name:gsub("/*$", "/journal.jsonl", 1) or name
  return { { name = name, path = path, folder = folder, live = folder:is_in_use() } }
end

---@param name string of a folder
function locate.refuse_folder(name)
  local problem = "%s is not a run folder: it has no journal.jsonl, and no JUnit XML or "
    .. "pytest-json-report files"
  failure.raise(problem, name)
end

--- Replaces an experiment by the run of its arm, and a campaign by its plan and its shards.
---@param name string
---@return string[]
local function resolve(name)
  if Campaign.is_at(name) then
    local runs = Campaign.open(name):sources()
    return runs[1] and runs or failure.raise("%s has no results, since it has no plan yet", name)
  end
  local folder = Folder.at(name)
  local kind = features.kind_of(folder:first_record() or {})
  local as_source = kind.trial_mode and kind.trial_mode().as_source
  return { as_source and as_source(folder, kind.design) or name }
end

---@param given string[]
---@return outlast.Source[]
function locate.sources(given)
  local sources = {}
  for _, name in ipairs(given) do
    for _, each in ipairs(resolve(name)) do
      local found = sources_at(each)
      table.move(found, 1, #found, #sources + 1, sources)
    end
  end
  return sources
end

--- Whether any of them looks like JUnit XML, whose names are best resolved after other sources.
---@param sources outlast.Source[]
---@return boolean
function locate.has_xml(sources)
  return tables.any(sources, function(source)
    return source.name:lower():find "%.xml[^/]*$"
  end)
end

return locate
