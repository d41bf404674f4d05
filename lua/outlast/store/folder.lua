--- A run folder: its lock, and the files beside the journal. docs/formats.md has the layout.
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local mask = require "outlast.core.mask"
local paths = require "outlast.util.paths"
local private = require "outlast.store.private"
local supervisor = require "outlast.core.supervisor"
local tables = require "outlast.util.tables"
local text = require "outlast.core.text"
local words = require "outlast.util.words"

--- The size of a file that is deleted when the disk is full, to make room for recording the stop.
local RESERVE_BYTES = 32 * 1024

local NO_LOCKS = tables.set { "ENOSYS", "ENOLCK", "EOPNOTSUPP" }

--- The journal's name until it has its first records.
local DRAFT = "journal.jsonl.part"

--- The files that a launch or a merge creates before its first records.
local EARLY_FILES = tables.set { DRAFT, "frozen", "output", private.NAME, private.NAME .. ".part" }

--- The files to remove if a run could not begin.
local DISCARDED_FILES = {
  private.NAME, "frozen", "workers", "reports", "output", "evidence", "caches", ".reserve",
  "journal.jsonl", DRAFT,
}

--- A file that was copied into the run folder, so that the run never depends on the original.
---@class outlast.Frozen
---@field id string where it came from
---@field name string its name as the user gave it
---@field file string within the run folder
---@field text? string in place of `file`, for a policy that migrate.lua has added
---@field detected? boolean a policy that was chosen for the architecture
---@field inherited? boolean a list that outlast made from a merge, and no file of the user's
---@field public private? integer the position of its text in private.json, if it has secrets

--- A locked folder is accessed through file descriptors, so renaming or replacing it has no effect
--- on which files are written.
---@class outlast.Folder
---@field name string as the user gave it
---@field path string absolute
---@field journal string the path by which this process opens the journal
---@field private base string the path by which this process opens the folder
---@field private held? outlast.Held
---@field private lock? outlast.Held
---@field private existed? boolean
---@field private is_fresh? boolean
local Folder = {}
Folder.__index = Folder

---@param name string
---@return outlast.Folder
function Folder.at(name)
  local path = paths.absolute(name)
  local self = { name = name, path = path, base = path, journal = path .. "/journal.jsonl" }
  return setmetatable(self, Folder)
end

--- Creates a folder with a unique name, even if another run starts in the same second. Closing the
--- folder removes it if it is still empty.
---@param stem? string default: the date and time
---@param suffix? string
---@return outlast.Folder
function Folder.fresh(stem, suffix)
  stem, suffix = stem or Folder.usual_name(), suffix or ""
  local name, number = stem .. suffix, 1
  while not file.claim_folder(name) do
    number = number + 1
    name = ("%s-%d%s"):format(stem, number, suffix)
  end
  local self = Folder.at(name)
  self.is_fresh = true
  return self
end

---@return string
function Folder.usual_name()
  return "outlast-" .. os.date "%Y%m%d-%H%M%S"
end

--- A file's path, valid only in this process.
---@param name string
---@return string
function Folder:file(name)
  return self.base .. "/" .. name
end

--- A file's path, for other processes and for messages.
---@param name string
---@return string
function Folder:path_of(name)
  return self.path .. "/" .. name
end

---@return boolean
function Folder:has_run()
  return file.kind(self.journal) ~= nil
end

---@param name string within the folder
---@param part? outlast.OutputPart
---@return string?
function Folder:read_output(name, part)
  local path = self:file(name)
  if file.kind(path) ~= "file" then
    return nil
  elseif part then
    return file.read_part(path, part.offset, part.bytes)
  end
  return file.read(path)
end

--- Fails unless the folder contains a run.
function Folder:expect_run()
  if not file.kind(self.path) then
    failure.raise("there is no run folder %s", self.name)
  elseif file.kind(self.path) == "file" and file.kind(self.path .. ".run") then
    failure.raise("%s is a log: its run folder is %s.run", self.name, self.name)
  elseif file.kind(self.path) == "file" then
    failure.raise("%s is not a run folder, but a file: if it is a bundle, unpack it", self.name)
  elseif file.kind(self:file "campaign.json") then
    local advice = "%s is a campaign, not a run: name one of its `shards` or, for a bundle, its "
      .. "`merged`"
    failure.raise(advice, self.name)
  elseif not self:has_run() then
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
  return file.is_locked(self.journal)
end

---@return boolean
function Folder:is_locked_here()
  return self.lock ~= nil
end

---@private
function Folder:raise_in_use()
  local advice = "%s is in use by another outlast; to follow it: outlast status %s --watch"
  failure.raise(advice, self.name, words.quote(self.name))
end

---@private
---@param name string of the journal or its draft
---@param mode "creating"|"existing"
function Folder:lock_journal(name, mode)
  self.held = file.hold(self.path)
  self.base = self.held:path(self.path)
  local problem, lock = failure.catch(file.lock, self:file(name), mode)
  if problem and problem.errno == "EAGAIN" then
    self:raise_in_use()
  elseif problem then
    local advice = ". Mount it with locks (Lustre: `flock`), or choose another --out"
    problem.message = problem.message .. (NO_LOCKS[problem.errno] and advice or "")
    error(problem)
  end
  self.lock, self.journal = lock, lock:path(self:path_of "journal.jsonl")
end

--- Keeps every other launch out until the folder is closed or this process ends.
function Folder:take_lock()
  self:lock_journal("journal.jsonl", "existing")
end

function Folder:release_lock()
  for _, held in pairs { self.lock, self.held } do
    held:close()
  end
  self.lock, self.held, self.base, self.journal = nil, nil, self.path, self:path_of "journal.jsonl"
end

function Folder:__close()
  self:release_lock()
  if self.is_fresh then
    os.remove(self.path)
  end
end

--- The folder's paths, for the supervisor.
---@return outlast.HeldFolder
function Folder:describe()
  return { path = self.path, held = self.base, journal = self.journal }
end

--- For a locked folder: a failure if it was removed, moved or replaced, or has become read-only.
---@return outlast.Failure?
function Folder:find_problem()
  return (failure.catch(supervisor.check_folder, self:describe()))
end

--- Fails unless a new run can use the folder, which must exist.
function Folder:expect_unused()
  local journal = self:file "journal.jsonl"
  if file.is_locked(journal) then
    self:raise_in_use()
  elseif file.kind(journal) then
    local advice =
      "%s already holds a run: continue it with `outlast resume %s`, or choose another --out"
    failure.raise(advice, self.name, words.quote(self.name))
  end
  -- A launch that was killed before its first record left nothing worth keeping.
  local names = file.list(self.base)
  local was_ours = tables.set(names)[DRAFT]
  for _, name in ipairs(names) do
    if not (was_ours and EARLY_FILES[name]) then
      local advice = "%s is not empty, and outlast overwrites nothing: choose another --out"
      failure.raise(advice, self.name)
    end
  end
end

--- Makes and locks the folder for a new run. Its journal is a draft until `publish`.
function Folder:create()
  self.existed = file.kind(self.path) ~= nil and not self.is_fresh
  file.make_folder(self.path)
  self:expect_unused()
  local problem = failure.catch(function()
    self:lock_journal(DRAFT, "creating")
    self:expect_unused() -- another launch may have used the folder before we locked it
    file.overwrite(self.journal, "")
    file.remove(self:file(private.NAME))
  end)
  if problem then
    if self.lock or NO_LOCKS[problem.errno] then
      os.remove(self:file(DRAFT))
    end
    if not self.existed then
      os.remove(self.path)
    end
    error(problem)
  end
end

function Folder:publish()
  file.rename(self:file(DRAFT), self:file "journal.jsonl")
end

--- Undoes `create`, for a run that could not begin.
function Folder:discard()
  for _, name in ipairs(DISCARDED_FILES) do
    file.remove(self:file(name))
  end
  local is_ours = file.real_path(self.base) == file.real_path(self.path)
  if not self.existed and is_ours then
    self:release_lock() -- NFS keeps a file that is open
    os.remove(self.path)
  end
end

function Folder:prepare()
  file.claim_folder(self:file "output")
  file.overwrite(self:file ".reserve", ("\n"):rep(RESERVE_BYTES))
  file.remove(self:file "stop.json")
end

function Folder:release_reserve()
  file.remove(self:file ".reserve")
end

--- Saves a frozen copy. Its name depends on its contents, so an earlier copy is never replaced.
---@param id string
---@param name string
---@param extension string
---@param contents string
---@return outlast.Frozen
function Folder:freeze(id, name, extension, contents)
  local stem = words.slug(mask.hide((id:match("[^/]*$"):gsub("%.%w+$", ""))))
  local hidden = extension == "json" and mask.hide_in_json(contents, true) or mask.hide(contents)
  local path = ("frozen/%s-%s.%s"):format(stem, text.sha256(hidden):sub(1, 12), extension)
  file.make_folder(self:file "frozen")
  file.write(self:file(path), hidden)
  local position = hidden ~= contents and private.save(self, { text = contents }) or nil
  return { id = id, name = name, file = path, private = position }
end

---@param frozen outlast.Frozen
---@return string
function Folder:read_frozen(frozen)
  return private.originals(self, frozen).text or file.read(self:file(frozen.file))
end

---@param name string
---@param entries table
---@return outlast.Frozen
function Folder:freeze_list(name, entries)
  return self:freeze(paths.absolute(name), name, "json", json.encode(entries, true))
end

---@param frozen outlast.Frozen
---@return table
function Folder:read_frozen_list(frozen)
  return failure.within(self:file(frozen.file), json.decode, self:read_frozen(frozen))
end

return Folder
