--- A run folder: its lock, and the files beside the journal. docs/formats.md has the layout.
local failure = require "outlast.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local paths = require "outlast.paths"
local system = require "outlast.core.system"
local tables = require "outlast.tables"
local text = require "outlast.core.text"
local words = require "outlast.words"

--- Given up when the disk is full, so that there is room to say so.
local RESERVE_BYTES = 32 * 1024

--- All that a launch or a merge makes before the journal.
local PRELIMINARIES = tables.set { ".lock", "frozen", "output", "journal.jsonl.part" }

--- A file that was copied into the run folder, so that the run never depends on the original.
---@class outlast.Frozen
---@field id string where it came from
---@field name string what it was called
---@field file string within the run folder
---@field detected? boolean a policy that was chosen for the architecture

---@class outlast.Folder
---@field name string as the user gave it
---@field path string absolute
---@field journal string the journal's path
---@field private lock? outlast.Lock
---@field private existed? boolean
local Folder = {}
Folder.__index = Folder

---@param name string
---@return outlast.Folder
function Folder.at(name)
  local path = paths.absolute(name)
  return setmetatable({ name = name, path = path, journal = path .. "/journal.jsonl" }, Folder)
end

---@param name string
---@return string
function Folder:file(name)
  return self.path .. "/" .. name
end

---@return boolean
function Folder:holds_run()
  return file.kind(self.journal) ~= nil
end

---@param name string within the folder
---@return string?
function Folder:read_output(name)
  return file.kind(self:file(name)) == "file" and file.read(self:file(name)) or nil
end

--- Fails unless it holds a run.
function Folder:expect_run()
  if not file.kind(self.path) then
    failure.raise("there is no run folder %s", self.name)
  elseif file.kind(self.path) == "file" and file.kind(self.path .. ".run") then
    failure.raise("%s is a log: its run folder is %s.run", self.name, self.name)
  elseif file.kind(self.path) == "file" then
    failure.raise("%s is not a run folder, but a file: if it is a bundle, unpack it", self.name)
  elseif file.kind(self:file "campaign.json") then
    local advice = "%s is a campaign, and no run: name one of its `shards` or, for a bundle, its "
      .. "`merged`. To run some tests again, give --select the IDs from `outlast list`"
    failure.raise(advice, self.name)
  elseif not self:holds_run() then
    failure.raise("%s is not a run folder: it has no journal.jsonl", self.name)
  end
end

--- The journal's first record, without reading the rest. Nil if there is none.
---@return outlast.RunRecord?
function Folder:first_record()
  local stream <close> = io.open(self.journal)
  local _, first = failure.catch(json.decode, stream and stream:read "l" or "")
  return type(first) == "table" and first or nil
end

---@return boolean
function Folder:is_in_use()
  return file.is_locked(self:file ".lock")
end

--- Keeps every other launch out until the folder is closed or this process ends.
function Folder:take_lock()
  local problem, lock = failure.catch(file.lock, self:file ".lock")
  if problem and problem.errno == "EAGAIN" then
    local advice = "%s is in use by another outlast; to follow it: outlast status %s --watch"
    failure.raise(advice, self.name, words.quote(self.name))
  elseif problem then
    error(problem)
  end
  self.lock = lock
end

function Folder:release_lock()
  if self.lock then
    self.lock:close()
  end
end

Folder.__close = Folder.release_lock

--- Fails unless a new run can have it. It must exist.
function Folder:expect_unused()
  if self:holds_run() then
    local advice =
      "%s already holds a run: continue it with `outlast resume %s`, or choose another --out"
    failure.raise(advice, self.name, words.quote(self.name))
  end
  -- A launch that was killed before its first record left nothing worth keeping.
  local was_ours = file.kind(self:file ".lock")
  for _, name in ipairs(file.list(self.path)) do
    if not (was_ours and PRELIMINARIES[name]) then
      failure.raise(
        "%s is not empty, and outlast overwrites nothing: choose another --out",
        self.name
      )
    end
  end
end

--- Makes and locks the folder for a new run.
function Folder:create()
  self.existed = file.kind(self.path) ~= nil
  file.make_folder(self.path)
  if not self:is_in_use() then
    self:expect_unused()
  end
  self:take_lock()
  self:expect_unused() -- another launch may have come and gone meanwhile
end

--- Undoes `create`, for a run that could not begin.
function Folder:discard()
  for _, name in ipairs {
    "journal.jsonl",
    "journal.jsonl.part",
    "frozen",
    "agent",
    "workers",
    "reports",
    "output",
    "evidence",
    "caches",
    ".reserve",
    ".lock",
  } do
    file.remove(self:file(name))
  end
  if not self.existed and #file.list(self.path) == 0 then
    file.remove(self.path)
  end
end

--- Readies the folder for workers. The agent is always this binary's own.
function Folder:prepare()
  file.make_folder(self:file "output")
  file.make_folder(self:file "agent")
  file.make_folder(self:file "workers")
  for name, contents in pairs(system.embedded "src/pytest") do
    file.write(self:file("agent/" .. name), contents)
  end
  file.write(self:file ".reserve", ("\n"):rep(RESERVE_BYTES))
  file.remove(self:file "stop.json")
end

function Folder:release_reserve()
  file.remove(self:file ".reserve")
end

--- The name depends on the contents, so what an earlier launch froze is never replaced.
---@param id string
---@param name string
---@param extension string
---@param contents string
---@return outlast.Frozen
function Folder:freeze(id, name, extension, contents)
  local stem = words.slug((id:match("[^/]*$"):gsub("%.%w+$", "")))
  local path = ("frozen/%s-%s.%s"):format(stem, text.sha256(contents):sub(1, 12), extension)
  file.make_folder(self:file "frozen")
  file.write(self:file(path), contents)
  return { id = id, name = name, file = path }
end

---@param frozen outlast.Frozen
---@return string
function Folder:thaw(frozen)
  return file.read(self:file(frozen.file))
end

---@param name string
---@param entries table
---@return outlast.Frozen
function Folder:freeze_list(name, entries)
  return self:freeze(paths.absolute(name), name, "json", json.encode(entries, true))
end

---@param frozen outlast.Frozen
---@return table
function Folder:thaw_list(frozen)
  return failure.within(self:file(frozen.file), json.decode, self:thaw(frozen))
end

return Folder
